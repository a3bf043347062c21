package tasklist

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/internal/userfile"
)

// jsonLines yields an entry for each line that is not blank.
func jsonLines(text string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for number, line := range userfile.Lines(text) {
			e := objectEntry(number, []byte(line))
			if line == "{" { // every line after it would get an error of its own
				e.err = errors.New("an object spans several lines; put each task on one line, or all in a JSON array")
				yield(e)
				return
			}
			if e.err != nil && strings.Contains(line, "\r") {
				e.err = fmt.Errorf("%w; lines must end in LF or CRLF, not CR alone", e.err)
			}
			if !yield(e) {
				return
			}
		}
	}
}

// jsonArray yields an entry for each element. A string is a task's prompt.
func jsonArray(text string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		line, counted := 1, 0
		lineAt := func(offset int64) int {
			end := max(counted, min(int(offset), len(text)))
			line, counted = line+strings.Count(text[counted:end], "\n"), end
			return line
		}
		in := jsontext.NewDecoder(strings.NewReader(text))
		_, err := in.ReadToken()
		for err == nil && in.PeekKind() != ']' {
			var value jsontext.Value
			if value, err = in.ReadValue(); err != nil {
				break
			}
			e := entry{line: lineAt(in.InputOffset() - int64(len(value)))}
			if value.Kind() == '"' {
				e.err = json.Unmarshal(value, &e.prompt)
			} else {
				e = objectEntry(e.line, value)
			}
			if !yield(e) {
				return
			}
		}
		if err == nil {
			_, err = in.ReadToken()
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			yield(entry{line: lineAt(syntax.ByteOffset), err: fmt.Errorf("bad JSON: %w", syntax.Err)})
		} else if _, err := in.ReadToken(); !errors.Is(err, io.EOF) {
			yield(entry{line: lineAt(in.InputOffset()), err: errors.New("more follows the end of the array")})
		}
	}
}

func objectEntry(line int, data []byte) entry {
	e := entry{line: line}
	o, err := ParseObject(data)
	if err != nil {
		e.err = err
		return e
	}
	var errs [3]error
	e.id, errs[0] = o.ID()
	e.prompt, errs[1] = o.Text("prompt")
	e.cwd, errs[2] = o.Text("cwd")
	e.err = cmp.Or(errs[:]...)
	for key := range o {
		if key != "id" && key != "prompt" && key != "cwd" {
			e.ignored = append(e.ignored, key)
		}
	}
	return e
}

// An Object is a task or a result in JSON. Its keys are in lower case.
type Object map[string]jsontext.Value

// ParseObject takes keys in any letter case, but no key twice.
func ParseObject(data []byte, options ...json.Options) (Object, error) {
	if jsontext.Value(data).Kind() != '{' {
		return nil, errors.New("not a JSON object")
	}
	var written Object
	if err := json.Unmarshal(data, &written, options...); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, fmt.Errorf("bad JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
		}
		return nil, err
	}
	o := make(Object, len(written))
	for key, value := range written {
		key = normalKey(key)
		if _, twice := o[key]; twice {
			return nil, fmt.Errorf("the key %q appears twice", key)
		}
		o[key] = value
	}
	return o, nil
}

func normalKey(key string) string {
	return strings.ToLower(strings.TrimSpace(strings.TrimPrefix(key, "\ufeff")))
}

// Text returns a string member, which is empty if it is absent or null.
func (o Object) Text(key string) (text string, err error) {
	if value := o[key]; value != nil && json.Unmarshal(value, &text) != nil {
		return "", fmt.Errorf("%q must be a string", key)
	}
	return text, nil
}

// ID returns the member "id". It takes a number as the text that spells it, so
// that no digit is lost.
func (o Object) ID() (string, error) {
	if o["id"].Kind() == '0' {
		return string(o["id"]), nil
	}
	return o.Text("id")
}
