package stubagent

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// Limits that keep YAML's aliases from expanding without end.
const (
	maxNodes = 100_000
	maxDepth = 200
)

// A decoder fills a Scenario from YAML. The Go types are the schema, so the
// two forms cannot drift apart.
type decoder struct {
	nodes    int
	declared []string // by As
	used     []variableUse
}

type variableUse struct {
	name string
	at   place
}

// A place is a node, its path, and the needs that steps can meet there.
type place struct {
	*yaml.Node
	path  string
	depth int
	has   need
}

func (p place) child(node *yaml.Node, name string) place {
	return place{node, strings.TrimPrefix(p.path+name, "."), p.depth + 1, p.has}
}

// errorf gives the line in a file, and the path in a scenario written in Go.
func (p place) errorf(format string, args ...any) error {
	where := p.path
	if p.Line > 0 {
		where = fmt.Sprint("line ", p.Line)
	}
	cause := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; ")
	return errors.New(strings.TrimPrefix(where+": "+cause, ": "))
}

func (p place) isNull() bool { return p.Kind == yaml.ScalarNode && p.ShortTag() == "!!null" }

func (p place) mismatch(want string) error {
	got := fmt.Sprintf("%.40q", p.Value)
	switch p.Kind {
	case yaml.MappingNode:
		got = "a mapping"
	case yaml.SequenceNode:
		got = "a list"
	}
	return p.errorf("%s wants %s, not %s", p.path[strings.LastIndex(p.path, ".")+1:], want, got)
}

func decodeScenario(root *yaml.Node) (Scenario, error) {
	var scenario Scenario
	var d decoder
	if err := d.value(place{Node: root}, reflect.ValueOf(&scenario).Elem()); err != nil {
		return Scenario{}, err
	}
	for _, use := range d.used {
		if !slices.Contains(builtinVariables, use.name) && !slices.Contains(d.declared, use.name) {
			return Scenario{}, use.at.errorf("unknown variable ${%s}; write $${ for a literal ${", use.name)
		}
	}
	return scenario, nil
}

func (d *decoder) enter(p place) (place, error) {
	if p.Kind == yaml.AliasNode {
		p.Node = p.Alias
	}
	if d.nodes++; d.nodes > maxNodes || p.depth > maxDepth {
		return p, p.errorf("the scenario has more than %d values, or nests deeper than %d", maxNodes, maxDepth)
	}
	return p, nil
}

func (d *decoder) value(p place, v reflect.Value) error {
	p, err := d.enter(p)
	switch {
	case err != nil:
	case v.Kind() == reflect.Interface:
		return d.step(p, v)
	case isJSON(v.Type()):
		var text jsontext.Value
		if text, err = d.json(p); !p.isNull() {
			v.SetString(string(text))
		}
	case p.isNull() && v.Kind() != reflect.String:
	case v.Kind() == reflect.Struct:
		err = d.fields(p, v)
	case v.Kind() == reflect.Map:
		err = d.entries(p, v)
	case v.Kind() == reflect.Slice:
		err = d.elements(p, v)
	default:
		err = scalar(p, v)
	}
	if checker, ok := v.Interface().(interface{ check() error }); ok && err == nil {
		if err := checker.check(); err != nil {
			return p.errorf("%v", err)
		}
	}
	return err
}

func scalar(p place, v reflect.Value) error {
	switch {
	case isDuration(v.Type()):
		duration, err := time.ParseDuration(p.Value)
		if err != nil || duration < 0 {
			return p.mismatch("a duration such as 500ms or 2s")
		}
		v.SetInt(int64(duration))
	case v.Kind() == reflect.String:
		// Text is taken as written: 1.10, no and null are words here.
		text := p.Value
		if p.Kind != yaml.ScalarNode || p.ShortTag() == "!!binary" && p.Decode(&text) != nil {
			return p.mismatch("text (in quotes, if it has punctuation)")
		}
		if isEnum(v.Type()) {
			text = strings.ToLower(text)
		}
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		if p.Decode(v.Addr().Interface()) != nil {
			return p.mismatch("true or false")
		}
	case p.ShortTag() != "!!int" || p.Decode(v.Addr().Interface()) != nil:
		return p.mismatch("a whole number")
	case v.Kind() == reflect.Int && v.Int() < 0: // error codes are int64
		return p.mismatch("a number that is not negative")
	}
	return nil
}

func (d *decoder) elements(p place, v reflect.Value) error {
	if p.Kind != yaml.SequenceNode {
		return p.mismatch("a list")
	}
	for i, node := range p.Content {
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		if err := d.value(p.child(node, fmt.Sprintf("[%d]", i)), v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// members calls f for each member of a mapping, and refuses a repeated name.
func members(p place, normal func(string) string, f func(key, value place) error) error {
	if p.Kind != yaml.MappingNode {
		return p.mismatch("a mapping")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(p.Content, 2) {
		key := p.child(pair[0], "")
		if key.Kind != yaml.ScalarNode {
			return key.mismatch("names")
		}
		if seen[normal(key.Value)] {
			return key.errorf("%q is given twice", key.Value)
		}
		seen[normal(key.Value)] = true
		if err := f(key, p.child(pair[1], "."+key.Value)); err != nil {
			return err
		}
	}
	return nil
}

func exactly(name string) string { return name }

func (d *decoder) entries(p place, v reflect.Value) error {
	v.Set(reflect.MakeMap(v.Type()))
	return members(p, exactly, func(key, value place) error {
		if v.Type().Elem() == reflect.TypeFor[Steps]() {
			if key.Value == methodPrompt {
				return key.errorf(`steps for session/prompt belong in "turn" or "prompts", not in "on"`)
			}
			value.has = hasOn(key.Value)
		}
		entry := reflect.New(v.Type().Elem()).Elem()
		err := d.value(value, entry)
		v.SetMapIndex(reflect.ValueOf(key.Value), entry)
		return err
	})
}

// hasOn returns what is available to the steps for a method.
func hasOn(method string) need {
	switch method {
	case methodInitialize, "authenticate", "logout", methodList:
		return needRequest
	case methodCancel:
		return needSession
	case methodCancelRequest:
		return 0
	}
	return needRequest | needSession
}

func (d *decoder) fields(p place, v reflect.Value) error {
	return members(p, fold, func(key, value place) error {
		var names []string
		for field, into := range v.Fields() {
			if names = append(names, fileName(field.Name)); fold(field.Name) != fold(key.Value) {
				continue
			}
			switch field.Name {
			case "Turn", "Prompts":
				value.has = needSession | needRequest | needTurn
			case "History":
				value.has = needSession
			case "As":
				if slices.Contains(builtinVariables, value.Value) || strings.ContainsAny(value.Value, ".}") {
					return value.errorf("%q cannot name an answer", value.Value)
				}
				d.declared = append(d.declared, value.Value)
			}
			return d.value(value, into)
		}
		if len(names) == 0 {
			return key.errorf("unknown field %q; this step has none", key.Value)
		}
		return key.errorf("unknown field %q; want one of %s", key.Value, strings.Join(names, ", "))
	})
}

// step reads "name: value", or a bare name for a step whose fields may all be zero.
func (d *decoder) step(p place, v reflect.Value) error {
	name, body := p.Value, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: p.Line}
	if p.Kind == yaml.MappingNode && len(p.Content) == 2 {
		name, body = p.Content[0].Value, p.Content[1]
	} else if p.Kind == yaml.MappingNode && len(p.Content) > 2 {
		return p.child(p.Content[2], "").errorf("%q stands beside the step %q; indent it as a field, or start a step with a dash",
			p.Content[2].Value, p.Content[0].Value)
	} else if p.Kind != yaml.ScalarNode || p.isNull() {
		return p.errorf(`want a step, such as "say: hello"`)
	}
	i := slices.IndexFunc(everyStep, func(step Step) bool { return fold(reflect.TypeOf(step).Name()) == fold(name) })
	if i < 0 {
		var names []string
		for _, step := range everyStep {
			names = append(names, fileName(reflect.TypeOf(step).Name()))
		}
		return p.errorf("unknown step %q; want one of %s", name, strings.Join(names, ", "))
	}
	into := reflect.New(reflect.TypeOf(everyStep[i])).Elem()
	if body.Value == "" && body.ShortTag() == "!!null" && into.Kind() != reflect.Struct {
		return p.errorf("%s needs a value", name)
	}
	if err := d.value(p.child(body, "."+name), into); err != nil {
		return err
	}
	step := into.Interface().(Step)
	switch missing := needs(step) &^ p.has; missing {
	case needSession:
		return p.errorf("%s needs a session, and there is none here", name)
	case needRequest:
		return p.errorf("%s needs a request, and there is none here", name)
	case needTurn:
		return p.errorf("%s belongs in a turn", name)
	}
	d.noteVariables(p, into)
	v.Set(into)
	return nil
}

// noteVariables finds those of one step; nested steps note their own.
func (d *decoder) noteVariables(p place, v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		note := func(text string, _ bool) jsontext.Value {
			expand(text, func(reference string) string {
				name, _, _ := strings.Cut(reference, ".")
				d.used = append(d.used, variableUse{name, p})
				return ""
			})
			return nil
		}
		if isJSON(v.Type()) {
			mapStrings(jsontext.Value(v.String()), note)
		} else {
			note(v.String(), false)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			d.noteVariables(p, field)
		}
	case reflect.Slice, reflect.Map:
		for _, element := range v.Seq2() {
			d.noteVariables(p, element)
		}
	}
}

// json turns YAML into compact JSON, keeping the order of members.
func (d *decoder) json(p place) (jsontext.Value, error) {
	p, err := d.enter(p)
	if err != nil {
		return nil, err
	}
	var parts []string
	switch p.Kind {
	case yaml.MappingNode:
		err := members(p, exactly, func(key, value place) error {
			text, err := d.json(value)
			parts = append(parts, string(encode(key.Value))+":"+string(text))
			return err
		})
		return jsontext.Value("{" + strings.Join(parts, ",") + "}"), err
	case yaml.SequenceNode:
		for _, node := range p.Content {
			text, err := d.json(p.child(node, ""))
			if err != nil {
				return nil, err
			}
			parts = append(parts, string(text))
		}
		return jsontext.Value("[" + strings.Join(parts, ",") + "]"), nil
	}
	text := jsontext.Value(p.Value)
	switch p.ShortTag() {
	case "!!null":
		text = jsontext.Value("null")
	case "!!bool":
		text = jsontext.Value(strings.ToLower(p.Value))
	case "!!int", "!!float", jsonTag:
	default:
		text = encode(p.Value)
	}
	if err := text.Compact(jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, p.errorf("%.40q is not JSON: %v", p.Value, err)
	}
	return text, nil
}
