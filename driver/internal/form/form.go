// Package form checks the answer to an elicitation against its schema. ACP
// allows only a flat object of strings, numbers, booleans and lists of choices.
package form

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
)

// Check returns an error if content does not fit schema. The error names the
// field and the rule, and never quotes the user's value.
//
// unchecked lists the rules that Check does not know, and so did not apply.
func Check(schema *acp.ElicitationSchema, content map[string]any) (unchecked []string, err error) {
	// The agent sees JSON, in which an int is a number and a []string is a list.
	var values map[string]any
	data, err := json.Marshal(content)
	if err == nil {
		err = json.Unmarshal(data, &values)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range schema.Required {
		if _, ok := values[name]; !ok {
			return nil, fmt.Errorf("field %.100q is required", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		f := field{ElicitationPropertySchema: schema.Properties[name]}
		if err := f.check(values[name]); err != nil {
			return nil, fmt.Errorf("field %.100q %w", name, err)
		}
		for _, rule := range f.unchecked {
			unchecked = append(unchecked, fmt.Sprintf("the %s of field %.100q", rule, name))
		}
	}
	return unchecked, nil
}

// A field is one property of the schema. Its Type is empty if the schema does
// not list it, which JSON Schema allows.
type field struct {
	acp.ElicitationPropertySchema
	unchecked []string
}

var knownTypes = []acp.PropertyType{acp.PropertyString, acp.PropertyNumber, acp.PropertyInteger, acp.PropertyBoolean, acp.PropertyArray}

// schemaRules are the keywords by which JSON Schema restricts a flat value. One
// that ACP does not define for a field's type is among the field's Extra.
var schemaRules = []string{
	"$ref", "allOf", "anyOf", "oneOf", "not", "if", "const", "enum",
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
	"uniqueItems", "contains", "prefixItems",
}

func (f *field) check(value any) error {
	var (
		got acp.PropertyType
		err error
	)
	switch v := value.(type) {
	case string:
		got, err = acp.PropertyString, f.checkString(v)
	case float64:
		got, err = acp.PropertyNumber, checkRange("must be", v, f.Minimum, f.Maximum)
		if f.Type == acp.PropertyInteger && v == math.Trunc(v) {
			got = acp.PropertyInteger
		}
	case bool:
		got = acp.PropertyBoolean
	case []any:
		got, err = acp.PropertyArray, f.checkList(v)
	default:
		err = errors.New("must be a string, a number, a boolean or a list of strings")
	}
	switch {
	case got == f.Type, f.Type == "":
	case slices.Contains(knownTypes, f.Type):
		return fmt.Errorf("must be of type %s", f.Type)
	default:
		f.unchecked = append(f.unchecked, "type")
	}
	for _, rule := range schemaRules {
		if _, given := f.Extra[rule]; given {
			f.unchecked = append(f.unchecked, rule)
		}
	}
	return err
}

func checkRange[T int64 | float64](rule string, n T, least, most *T) error {
	switch {
	case least != nil && n < *least:
		return fmt.Errorf("%s at least %v", rule, *least)
	case most != nil && n > *most:
		return fmt.Errorf("%s at most %v", rule, *most)
	}
	return nil
}

func checkChoice(s string, values []string, options []acp.EnumOption) error {
	if values != nil && !slices.Contains(values, s) ||
		options != nil && !slices.ContainsFunc(options, func(o acp.EnumOption) bool { return o.Const == s }) {
		return errors.New("must hold only the listed choices")
	}
	return nil
}

func (f *field) checkList(list []any) error {
	var items acp.MultiSelectItems
	if f.Items != nil {
		if items = *f.Items; items.Enum == nil && items.AnyOf == nil {
			f.unchecked = append(f.unchecked, "items")
		}
	}
	for _, item := range list {
		s, ok := item.(string)
		if !ok {
			return errors.New("must hold only strings")
		}
		if err := checkChoice(s, items.Enum, items.AnyOf); err != nil {
			return err
		}
	}
	return checkRange("must have a length of", int64(len(list)), f.MinItems, f.MaxItems)
}

// maxPattern bounds the memory and time that an agent's pattern can take.
const maxPattern = 4 << 10

func (f *field) checkString(s string) error {
	if f.Pattern != "" {
		// JSON Schema's patterns are JavaScript's. Go lacks some, such as lookahead.
		if pattern, err := regexp.Compile(f.Pattern[:min(len(f.Pattern), maxPattern)]); err != nil || len(f.Pattern) > maxPattern {
			f.unchecked = append(f.unchecked, "pattern")
		} else if !pattern.MatchString(s) {
			return fmt.Errorf("must match %.100q", f.Pattern)
		}
	}
	if valid, known := formats[f.Format]; known && !valid(s) {
		return fmt.Errorf("must have the format %s", f.Format)
	} else if !known && f.Format != "" {
		f.unchecked = append(f.unchecked, "format")
	}
	if err := checkChoice(s, f.Enum, f.OneOf); err != nil {
		return err
	}
	return checkRange("must have a length of", int64(utf8.RuneCountInString(s)), f.MinLength, f.MaxLength)
}

var formats = map[acp.StringFormat]func(string) bool{
	acp.FormatDate:     func(s string) bool { return isTime(time.DateOnly, s) },
	acp.FormatDateTime: func(s string) bool { return isTime(time.RFC3339, strings.ToUpper(s)) },
	acp.FormatEmail: func(s string) bool {
		at := strings.LastIndexByte(s, '@')
		return at > 0 && at < len(s)-1 && (s[0] == '"' || !strings.ContainsAny(s[:at], "@ \t\r\n")) && !strings.ContainsAny(s[at:], " \t\r\n")
	},
	acp.FormatURI: func(s string) bool {
		u, err := url.Parse(s)
		return err == nil && u.IsAbs() && !strings.Contains(s, " ")
	},
}

func isTime(layout, s string) bool {
	_, err := time.Parse(layout, s)
	return err == nil
}
