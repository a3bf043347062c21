package batch

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var errNotObject = errors.New("not a JSON object; the file must have one object a line")

// An object is one line of a file. Its keys are in lower case.
type object map[string]jsontext.Value

func parseObject(line []byte, options ...json.Options) (object, error) {
	if jsontext.Value(line).Kind() != '{' {
		return nil, errNotObject
	}
	var spelt object
	if err := json.Unmarshal(line, &spelt, options...); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, fmt.Errorf("bad JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
		}
		return nil, err
	}
	o := make(object, len(spelt))
	for key, value := range spelt {
		key = strings.ToLower(strings.TrimSpace(key))
		if _, twice := o[key]; twice {
			return nil, fmt.Errorf("the key %q appears twice", key)
		}
		o[key] = value
	}
	return o, nil
}

// text returns a string member, which is empty if it is absent or null.
func (o object) text(key string) (text string, err error) {
	if value := o[key]; value != nil && json.Unmarshal(value, &text) != nil {
		return "", fmt.Errorf("%q must be a string", key)
	}
	return text, nil
}

// required is text for a member that must not be blank.
func (o object) required(key string) (string, error) {
	text, err := o.text(key)
	if err == nil && strings.TrimSpace(text) == "" {
		err = fmt.Errorf("%q is missing or empty", key)
	}
	return text, err
}

// id takes a number as the text that spells it, so that no digit is lost.
func (o object) id() (string, error) {
	if o["id"].Kind() == '0' {
		return string(o["id"]), nil
	}
	return o.required("id")
}
