// Package settings has what the users' JSON settings files have in common:
// comments, trailing commas, and references to environment variables.
package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"
)

// JSON returns text without its comments and trailing commas. An error names
// the line, and quotes nothing that may be a secret.
func JSON(text string) ([]byte, error) {
	// The newline ends a last comment.
	data, err := hujson.Standardize([]byte(strings.TrimRight(text, "\r\n") + "\n"))
	if err == nil {
		return data, nil
	}
	// The rest of an "invalid literal" quotes it, and it may be a key.
	message, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), "literal: ")
	if strings.HasSuffix(message, "invalid ") {
		message += `value: text needs "quotes", and a backslash in it another before it`
	}
	return nil, errors.New(message)
}

// A Scalar is a string, or a number or boolean as it is spelled.
type Scalar string

// UnmarshalJSON refuses an object, an array and null.
func (s *Scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(s))
	case '{', '[', 'n':
		return errors.New(`the values in "args", "env" and "headers" must be strings`)
	}
	*s = Scalar(data)
	return nil
}

// A reference is ${NAME}, ${NAME:-default} or ${env:NAME}.
const reference = `\$\{(?:env:)?([A-Za-z_]\w*)(:-[^}]*)?\}`

var (
	braced       = regexp.MustCompile(reference + `()`)
	bracedOrLast = regexp.MustCompile(reference + `|(?:^| )\$([A-Z_][A-Z0-9_]*)$`)
)

// An Expander replaces references with the values of variables. The zero value is ready.
type Expander struct {
	// Values are those that it has taken from the environment.
	Values []string

	unset string
}

// Expand replaces ${NAME}, ${NAME:-default} and ${env:NAME}.
func (x *Expander) Expand(text string) string { return x.expand(text, braced) }

// ExpandValue is for the value of a variable or a header. It also replaces a bare
// $NAME that is the last word. Elsewhere a "$" is as likely part of a password or a script.
func (x *Expander) ExpandValue(text string) string { return x.expand(text, bracedOrLast) }

func (x *Expander) expand(text string, references *regexp.Regexp) string {
	return references.ReplaceAllStringFunc(text, func(match string) string {
		parts := references.FindStringSubmatch(match)
		name, fallback := parts[1]+parts[3], parts[2]
		value, set := os.LookupEnv(name)
		if !set && fallback == "" {
			x.unset = cmp.Or(x.unset, name)
		}
		if value != "" {
			x.Values = append(x.Values, value)
		}
		before, _, _ := strings.Cut(match, "$")
		return before + cmp.Or(value, strings.TrimPrefix(fallback, ":-"))
	})
}

// Err names the first variable that was needed and is not set.
func (x *Expander) Err() error {
	if x.unset == "" {
		return nil
	}
	return fmt.Errorf("the variable %s is not set", x.unset)
}
