package redact

import (
	"encoding/json"
	"testing"
)

func TestMayBeInMissesNoPlaceOrSpelling(t *testing.T) {
	type value struct {
		text  *string
		list  []error
		table map[string]string
		raw   json.RawMessage
	}
	for i, test := range []struct {
		secret string
		value  value
		want   bool
	}{
		{"hunter2", value{text: new("a hunter2")}, true},
		{"hunter2", value{list: []error{nil, &json.UnmarshalTypeError{Field: "hunter2"}}}, true},
		{"hunter2", value{table: map[string]string{"hunter2": ""}}, true},
		{"hunter2", value{table: map[string]string{"": "hunter2"}}, true},
		{"hunter2", value{raw: []byte(`["hunter2"]`)}, true},
		{"hunter2", value{raw: []byte(`"hunt\u0065r2"`)}, true},
		{"a/b/c/d", value{raw: []byte(`"a\/b/c\/d"`)}, true},
		{"hunter2", value{text: new("hunter"), raw: []byte(`"hunter\n2"`)}, false},
	} {
		var s Store
		if s.Add(test.secret); MayBeIn(&s, &test.value) != test.want {
			t.Errorf("case %d: MayBeIn is not %v", i, test.want)
		}
	}
}
