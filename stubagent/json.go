package stubagent

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An object is outgoing JSON. The stub spells the protocol itself and not with
// package acp's codec, so that a mistake there cannot cancel out in a test.
type object map[string]any

func (o object) with(name string, value any) object {
	o = maps.Clone(o)
	o[name] = value
	return o
}

// MarshalJSONTo puts a union's tag first, where real agents have it.
func (o object) MarshalJSONTo(out *jsontext.Encoder) error {
	names := slices.Sorted(maps.Keys(o))
	for _, tag := range []string{"type", "sessionUpdate"} {
		if i := slices.Index(names, tag); i > 0 {
			names = slices.Insert(slices.Delete(names, i, i+1), 0, tag)
		}
	}
	err := out.WriteToken(jsontext.BeginObject)
	for _, name := range names {
		err = cmp.Or(err, out.WriteToken(jsontext.String(name)), json.MarshalEncode(out, o[name]))
	}
	return cmp.Or(err, out.WriteToken(jsontext.EndObject))
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))

// encode takes only the stub's own values and JSON that has been parsed.
func encode(value any) jsontext.Value {
	data, err := json.Marshal(value, lenient)
	if err != nil {
		panic("stubagent: " + err.Error())
	}
	return data
}

// valueAt follows a dotted path of names and indexes. It returns nil if
// nothing is there.
func valueAt(value jsontext.Value, path string) jsontext.Value {
	if path == "" || value == nil {
		return value
	}
	first, rest, _ := strings.Cut(path, ".")
	var members map[string]jsontext.Value
	var elements []jsontext.Value
	if value.Kind() == '{' && json.Unmarshal(value, &members, lenient) == nil {
		return valueAt(members[first], rest)
	}
	if i, err := strconv.Atoi(first); err == nil && json.Unmarshal(value, &elements, lenient) == nil && 0 <= i && i < len(elements) {
		return valueAt(elements[i], rest)
	}
	return nil
}

// textAt gives a string's content, or the JSON of any other value.
func textAt(value jsontext.Value, path string) string {
	if value = valueAt(value, path); value.Kind() == '"' {
		value, _ = jsontext.AppendUnquote(nil, value) // only invalid UTF-8 fails, and is replaced
	}
	return string(value)
}

// offered reports whether a capability is present and neither null nor false.
func offered(capabilities jsontext.Value, path string) bool {
	kind := valueAt(capabilities, path).Kind()
	return kind == 't' || kind == '{'
}

// mapStrings replaces each string of valid JSON, names included, with what f
// makes of its content. If f returns nil the string stays.
func mapStrings(value jsontext.Value, f func(text string, isName bool) jsontext.Value) jsontext.Value {
	var out jsontext.Value
	for i := 0; i < len(value); i++ {
		if value[i] != '"' {
			out = append(out, value[i])
			continue
		}
		start := i
		for i++; value[i] != '"'; i++ {
			if value[i] == '\\' {
				i++
			}
		}
		quoted := value[start : i+1]
		next := i + 1
		for next < len(value) && value[next] <= ' ' {
			next++
		}
		if mapped := f(textAt(quoted, ""), next < len(value) && value[next] == ':'); mapped != nil {
			quoted = mapped
		}
		out = append(out, quoted...)
	}
	return out
}
