package form

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
)

func check(t *testing.T, property string, content map[string]any) ([]string, error) {
	t.Helper()
	var schema acp.ElicitationSchema
	if err := acp.Unmarshal([]byte(`{"required":["f"],"properties":{"f":{`+property+`}}}`), &schema); err != nil {
		t.Fatal(err)
	}
	return Check(&schema, content)
}

func TestCheckAppliesEachRule(t *testing.T) {
	const titled = `[{"const":"a","title":"A"}]`
	for _, test := range []struct {
		property  string
		good, bad any
		want      string
	}{
		{`"type":"string"`, "", 1, "must be of type string"},
		{`"type":"string"`, acp.Role("user"), nil, "must be of type string"},
		{`"type":"boolean"`, false, "true", "must be of type boolean"},
		{`"type":"number"`, 1, "1", "must be of type number"},
		{`"type":"integer"`, 2.0, 2.5, "must be of type integer"},
		{`"type":"integer","minimum":1`, uint8(1), 0, "must be at least 1"},
		{`"type":"number","maximum":1.5`, 1.5, 1.6, "must be at most 1.5"},
		{`"type":"string","minLength":2`, "ab", "é", "must have a length of at least 2"},
		{`"type":"string","maxLength":1`, "🚀", "ab", "must have a length of at most 1"},
		{`"type":"string","pattern":"b+$"`, "abb", "ba", `must match "b+$"`},
		{`"type":"string","enum":["a"]`, "a", "A", "must hold only the listed choices"},
		{`"type":"string","oneOf":` + titled, "a", "A", "must hold only the listed choices"},
		{`"type":"string","format":"email"`, "a+b@example.test", "a b@example.test", "must have the format email"},
		{`"type":"string","format":"uri"`, "urn:a:b", "/a", "must have the format uri"},
		{`"type":"string","format":"date"`, "2024-02-29", "2023-02-29", "must have the format date"},
		{`"type":"string","format":"date-time"`, "2024-02-29t10:00:00.5z", "2024-02-29T10:00:00", "must have the format date-time"},
		{`"type":"array","items":{"type":"string","enum":["a"]}`, []string{"a"}, []string{"a", "b"}, "must hold only the listed choices"},
		{`"type":"array","items":{"anyOf":` + titled + `}`, []any{"a"}, []string{"A"}, "must hold only the listed choices"},
		{`"type":"array","items":{"anyOf":` + titled + `}`, []string{}, []int{1}, "must hold only strings"},
		{`"type":"array","minItems":1,"items":{"anyOf":` + titled + `}`, []string{"a"}, []string{}, "must have a length of at least 1"},
		{`"type":"array","maxItems":1,"items":{"anyOf":` + titled + `}`, []string{"a"}, []string{"a", "a"}, "must have a length of at most 1"},
	} {
		if unchecked, err := check(t, test.property, map[string]any{"f": test.good, "unlisted": 1}); err != nil || unchecked != nil {
			t.Errorf("%s with %v: got %q, %v", test.property, test.good, unchecked, err)
		}
		if _, err := check(t, test.property, map[string]any{"f": test.bad}); fmt.Sprint(err) != `field "f" `+test.want {
			t.Errorf("%s with %v: got %v, want %q", test.property, test.bad, err, test.want)
		}
	}
}

func TestCheckRefusesWhatNoFormCanHold(t *testing.T) {
	for want, content := range map[string]map[string]any{
		`"f" is required`:      nil,
		`"g" must be a string`: {"f": 1, "g": map[string]int{}},
		"NaN":                  {"f": math.NaN()},
	} {
		if _, err := check(t, `"type":"number"`, content); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: got %v, want %q", content, err, want)
		}
	}
}

func TestCheckNamesTheRulesThatItDoesNotKnow(t *testing.T) {
	for _, test := range []struct {
		property, rule string
		value          any
	}{
		{`"type":"color"`, "type", "a"},
		{`"type":"integer","enum":[1,2],"enumNames":["a","b"]`, "enum", 5},
		{`"type":"number","exclusiveMinimum":0`, "exclusiveMinimum", 0},
		{`"type":"string","format":"ipv4"`, "format", "a"},
		{`"type":"string","pattern":"(?=a)"`, "pattern", "a"},
		{`"type":"array","items":{"type":"color"}`, "items", []string{"a"}},
	} {
		unchecked, err := check(t, test.property, map[string]any{"f": test.value})
		if got, want := strings.Join(unchecked, ", "), "the "+test.rule+` of field "f"`; got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", test.property, got, err, want)
		}
	}
}
