package transcript

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Redacted stands in a transcript for each credential.
const Redacted = "[redacted]"

// lenient accepts what a peer may send and a strict parser would refuse.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// A redactor removes credentials from frames. One that it finds by its place,
// such as an MCP server's header, it also removes from all later text.
type redactor struct {
	secrets  []string
	literals *strings.Replacer
}

func (r *redactor) add(values ...string) {
	known := len(r.secrets)
	for _, value := range values {
		if value != "" && value != Redacted && !slices.Contains(r.secrets, value) {
			r.secrets = append(r.secrets, value)
		}
	}
	if len(r.secrets) == known {
		return
	}
	// Longest first, or a secret that begins another would leave its end.
	slices.SortFunc(r.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range r.secrets {
		for _, spelling := range Spellings(secret) {
			pairs = append(pairs, spelling, Redacted)
		}
	}
	r.literals = strings.NewReplacer(pairs...)
}

// These are compiled on first use: most hosts never record.
var (
	urlPattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`://[^\s"'<>]+`) })
	userPattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^://[^/?#]+@`) })
	queryPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[?&#][\w.-]+=[^&#]+`) })
	// A variable as a shell line or a dump of the environment has it. A value
	// that begins with "$" only refers to another.
	variablePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b([A-Z][A-Z0-9_]*=["']?)[^\s"'$&][^\s"'&]{5,}`)
	})
	headerPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b((?:authorization|x-[\w-]+|api-key): *(?:(?:bearer|basic|token) +)?)[\w+/=.~-]{8,}`)
	})
)

// text removes known secrets, and the credentials in URLs and in variables
// and headers that are spelled out.
func (r *redactor) text(s string) string {
	if r.literals != nil {
		s = r.literals.Replace(s)
	}
	if strings.Contains(s, "=") {
		s = hideValues(variablePattern(), s)
	}
	if strings.Contains(s, ":") {
		s = hideValues(headerPattern(), s)
	}
	return RedactURLs(s)
}

// RedactURLs removes the user, and the parameters that are named like
// credentials, from each URL in s.
func RedactURLs(s string) string {
	if !strings.Contains(s, "://") {
		return s
	}
	return urlPattern().ReplaceAllStringFunc(s, func(url string) string {
		url = userPattern().ReplaceAllLiteralString(url, "://"+Redacted+"@")
		return queryPattern().ReplaceAllStringFunc(url, func(pair string) string {
			if name, _, _ := strings.Cut(pair, "="); namesCredential(name) {
				return name + "=" + Redacted
			}
			return pair
		})
	})
}

// hideValues keeps of each match only its first group, if that names a credential.
func hideValues(pattern *regexp.Regexp, s string) string {
	return pattern.ReplaceAllStringFunc(s, func(match string) string {
		if name := pattern.FindStringSubmatch(match)[1]; namesCredential(name) {
			return name + Redacted
		}
		return match
	})
}

// A place is what the members around a string say about it.
type place struct {
	private  bool // describes an MCP server or a login
	settings bool // inside "env" or "headers"
	meta     bool // inside "_meta", where vendors put keys
	args     bool // inside "args"
}

func (p place) inside(member string) place {
	switch member {
	case "mcpServers", "authMethods":
		p.private = true
	case "env", "headers":
		p.settings = true
	case "_meta":
		p.meta = true
	case "args":
		p.args = true
	}
	return p
}

// Redact returns a JSON frame as a transcript would hold it.
func Redact(frame []byte) ([]byte, error) { return new(redactor).frame(frame) }

func (r *redactor) frame(frame []byte) (jsontext.Value, error) {
	for {
		known := len(r.secrets)
		var out bytes.Buffer
		w := walk{r, jsontext.NewDecoder(bytes.NewBuffer(frame), lenient), jsontext.NewEncoder(&out, lenient)}
		// A secret found late in the frame may also stand earlier in it.
		if err := w.value(place{}, ""); err != nil || len(r.secrets) == known {
			return bytes.TrimSpace(out.Bytes()), err
		}
	}
}

// A walk copies a frame token by token, which keeps order and numbers exact.
type walk struct {
	*redactor
	in  *jsontext.Decoder
	out *jsontext.Encoder
}

// value copies the next value, which goes by name.
func (w walk) value(at place, name string) error {
	token, err := w.in.ReadToken()
	if err != nil {
		return err
	}
	kind := token.Kind()
	if kind == '"' {
		token = jsontext.String(w.named(at, name, token.String()))
	}
	if err := w.out.WriteToken(token); err != nil {
		return err
	}
	switch kind {
	case '{':
		return w.members(at)
	case '[':
		return w.elements(at, name)
	}
	return nil
}

func (w walk) members(at place) error {
	for w.in.PeekKind() != '}' {
		token, err := w.in.ReadToken()
		if err != nil {
			return err
		}
		member := token.String()
		if err := w.out.WriteToken(jsontext.String(w.text(member))); err != nil {
			return err
		}
		if err := w.value(at.inside(member), member); err != nil {
			return err
		}
	}
	return w.value(at, "")
}

func (w walk) elements(at place, name string) error {
	previous := ""
	for w.in.PeekKind() != ']' {
		var err error
		switch kind := w.in.PeekKind(); {
		case at.settings && kind == '{':
			err = w.setting(at)
		case (at.args || at.settings) && kind == '"':
			previous, err = w.argument(previous)
		default:
			err = w.value(at, name)
		}
		if err != nil {
			return err
		}
	}
	return w.value(at, "")
}

// setting copies a {"name","value"} pair, whose members come in any order.
func (w walk) setting(at place) error {
	var pair map[string]jsontext.Value
	if err := json.UnmarshalDecode(w.in, &pair); err != nil {
		return err
	}
	name, _ := jsontext.AppendUnquote(nil, pair["name"])
	for member, value := range pair {
		var out bytes.Buffer
		inner := walk{w.redactor, jsontext.NewDecoder(bytes.NewBuffer(value), lenient), jsontext.NewEncoder(&out, lenient)}
		where, as := at, member
		switch member {
		case "name":
			where = place{}
		case "value":
			as = string(name)
		}
		if err := inner.value(where, as); err != nil {
			return err
		}
		pair[member] = out.Bytes()
	}
	return json.MarshalEncode(w.out, pair, json.Deterministic(true))
}

// argument copies a word of a command line, and returns it.
func (w walk) argument(previous string) (string, error) {
	token, err := w.in.ReadToken()
	if err != nil {
		return "", err
	}
	word := token.String()
	shown := word
	if name, start := secretArgument(previous, word); name != "" {
		shown = word[:start] + w.hide(name, strings.TrimSpace(word[start:]))
	}
	return word, w.out.WriteToken(jsontext.String(w.text(shown)))
}

// named redacts a string. Every setting of a server or a login goes, since
// nothing says which are secret. A terminal's harmless variables stay, so
// that a replay runs the same command.
func (w walk) named(at place, name, value string) string {
	if at.settings && at.private || (at.settings || at.meta) && namesCredential(name) {
		return w.hide(name, value)
	}
	return w.text(value)
}

func (w walk) hide(name, value string) string {
	w.add(secretsIn(name, value)...)
	return Redacted
}
