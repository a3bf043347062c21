package acp

import (
	"encoding/json"
	"go/ast"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// renamed lists the definitions that have no Go type of their own name.
var renamed = map[string][]string{
	"Update":                {"SessionUpdate"},
	"AgentMessageChunk":     {"ContentChunk"},
	"ResourceContents":      {"EmbeddedResourceResource"},
	"AvailableCommandInput": {"UnstructuredCommandInput"},
	"Capability": {
		"SessionListCapabilities", "SessionDeleteCapabilities", "SessionAdditionalDirectoriesCapabilities",
		"SessionSystemPromptOverrideCapabilities", "SessionResumeCapabilities", "SessionCloseCapabilities",
		"SessionCancelCapabilities", "LogoutCapabilities", "CompactionCapabilities", "NoticeCapabilities",
		"BooleanConfigOptionCapabilities", "SubagentCapabilities", "PlanCapabilities",
		"ElicitationFormCapabilities", "ElicitationUrlCapabilities",
	},
	// These are checked as part of the flat struct or the field that they fold into.
	"": {
		"AuthMethodAgent", "AuthMethodTerminal", "SessionConfigSelect", "SessionConfigBoolean",
		"SelectedPermissionOutcome", "PlanItems", "PlanMarkdown", "ProtocolVersion", "RequestId",
		"RunningStateUpdate", "IdleStateUpdate", "RequiresActionStateUpdate", "UnknownStateUpdate", "ErrorStopReason",
		"ElicitationFormMode", "ElicitationUrlMode", "ElicitationSessionScope", "ElicitationRequestScope",
		"ElicitationSchemaType", "ElicitationAcceptAction", "ElicitationContentValue",
		"StringPropertySchema", "NumberPropertySchema", "IntegerPropertySchema", "BooleanPropertySchema",
		"MultiSelectPropertySchema", "StringMultiSelectItems", "TitledMultiSelectItems",
		// JSON-RPC's envelopes are not this package's business.
		"AgentRequest", "AgentResponse", "AgentNotification", "ClientRequest", "ClientResponse",
		"ClientNotification", "ExtRequest", "ExtResponse", "ExtNotification",
	},
}

// goTypes pairs each definition with its Go type, and fails for one that is
// not classified.
func goTypes(t *testing.T, defs definitions) map[string]reflect.Type {
	t.Helper()
	byName := map[string]reflect.Type{}
	for name, typ := range ownTypes() {
		for _, alias := range append(renamed[name], name) {
			byName[strings.ToLower(alias)] = typ
		}
	}
	types := map[string]reflect.Type{}
	for name := range defs {
		if typ := byName[strings.ToLower(name)]; typ != nil {
			types[name] = typ
		} else if !slices.Contains(renamed[""], name) {
			t.Errorf("the definition %s is not classified", name)
		}
	}
	return types
}

// recode passes a sample through a Go type.
func recode(t *testing.T, typ reflect.Type, sample any) (decoded reflect.Value, out any, err error) {
	t.Helper()
	data, _ := json.Marshal(sample)
	p := reflect.New(typ)
	if err := Unmarshal(data, p.Interface()); err != nil {
		return p, nil, err
	}
	if data, err = Marshal(p.Interface()); err != nil {
		t.Fatalf("%s from %v: %v", typ, sample, err)
	}
	err = json.Unmarshal(data, &out)
	return p, out, err
}

func TestEveryMethodInTheSchemaHasItsTypes(t *testing.T) {
	schema, _ := loadDefinitions(t)
	want, got := map[string]string{}, map[string]string{}
	for name, method := range schema.Methods() {
		want[name] = method.Params + method.Result
	}
	for name, pair := range messages {
		for _, message := range pair {
			got[name] += reflect.TypeOf(message).Name()
		}
	}
	delete(got, MethodSessionSetModel)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-schema +ours):\n%s", diff)
	}
}

func TestEveryFieldVariantAndConstantInTheSchemaIsKnown(t *testing.T) {
	schema, defs := loadDefinitions(t)
	constants := declaredConstants(t)
	for name, typ := range goTypes(t, defs) {
		for _, sample := range defs.samples(defs[name]) {
			decoded, out, err := recode(t, typ, sample)
			if err != nil {
				t.Errorf("%s from %v: %v", name, sample, err)
				continue
			}
			if object, ok := out.(map[string]any); ok && typ.Kind() == reflect.Struct {
				if u, tag := unionOf(typ); tag != "" {
					delete(object, u.key) // the union's member, not this definition's
				}
			}
			if diff := cmp.Diff(sample, out); diff != "" {
				t.Errorf("%s (-schema +ours):\n%s", name, diff)
			}
			data, _ := Marshal(decoded.Interface())
			if err := schema.Validate(name, data); err != nil {
				t.Errorf("%s: %v", data, err)
			}
			checkKnown(t, name, decoded, constants)
		}
	}
}

// declaredConstants returns the values of each type's constants.
func declaredConstants(t *testing.T) map[string][]string {
	constants := map[string][]string{}
	declarations(t, func(spec ast.Spec) {
		s, ok := spec.(*ast.ValueSpec)
		if !ok || len(s.Values) == 0 {
			return
		}
		typ, ok := s.Type.(*ast.Ident)
		if !ok {
			return
		}
		switch value := s.Values[0].(type) {
		case *ast.BasicLit:
			constants[typ.Name] = append(constants[typ.Name], strings.Trim(value.Value, `"`))
		case *ast.UnaryExpr:
			constants[typ.Name] = append(constants[typ.Name], "-"+value.X.(*ast.BasicLit).Value)
		}
	})
	return constants
}

// checkKnown fails for whatever in v only survived by being kept raw or open.
func checkKnown(t *testing.T, definition string, v reflect.Value, constants map[string][]string) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		checkKnown(t, definition, v.Elem(), constants)
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			checkKnown(t, definition, item, constants)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if (field.Name == "Raw" || field.Name == "Extra") && value.Len() > 0 {
				t.Errorf("%s: %s does not know %s", definition, v.Type(), value)
			}
			checkKnown(t, definition, value, constants)
		}
	case reflect.String, reflect.Int64:
		text := v.String()
		if v.CanInt() {
			text = strconv.FormatInt(v.Int(), 10)
		}
		if v.Type().PkgPath() == ownPath && !slices.Contains(append(constants[v.Type().Name()], "", anyString, "-3"), text) {
			t.Errorf("%s: %s has no constant for %q", definition, v.Type(), text)
		}
	}
}

func TestEveryGoFieldIsInTheSchema(t *testing.T) {
	_, defs := loadDefinitions(t)
	var unstable []string
	for name, typ := range goTypes(t, defs) {
		for _, f := range codecFor(typ).fields {
			has := func(shape *node) bool { return shape.Properties[f.name] != nil }
			if f.name != "_meta" && !slices.ContainsFunc(defs.shapes(defs[name]), has) {
				unstable = append(unstable, name+"."+f.name)
			}
		}
	}
	slices.Sort(unstable)
	want := []string{"LoadSessionResponse.models", "NewSessionResponse.models", "PromptResponse.usage", "ResumeSessionResponse.models"}
	if diff := cmp.Diff(want, unstable); diff != "" {
		t.Errorf("fields beyond stable v1 (-want +got):\n%s", diff)
	}
}

// apart lists the members that the annotations alone do not describe.
var apart = map[string]bool{
	"SessionNotification.update":     true, // a malformed one is kept
	"ElicitationSchema.properties":   true, // null is absent, as in every optional field
	"ContentChunk.content":           true, // a bare string is its text
	"CompactionSummaryChunk.content": true, // likewise
	"SessionMessageChunk.content":    true, // likewise
	"StateUpdate.stopReason":         true, // its variants restate it with no annotation
}

var nullClears = regexp.MustCompile("null`? (or `\\[\\]` )?(clears|removes|to clear)")

func TestEveryFieldIsAsLenientAsTheSchemaSays(t *testing.T) {
	schema, defs := loadDefinitions(t)
	for name, typ := range goTypes(t, defs) {
		c := codecFor(typ)
		if c.form != formStruct {
			continue
		}
		for _, shape := range defs.shapes(defs[name]) {
			sample := defs.samplesOfShape(shape)[0].(map[string]any)
			for key, member := range shape.Properties {
				if c.tag != nil && key == c.tag.name || sample[key] == nil {
					continue // a change of variant, tested on its own
				}
				// try decodes the sample with this member changed or dropped.
				try := func(wantOK bool, value ...any) (out any, present bool) {
					changed := maps.Clone(sample)
					if delete(changed, key); value != nil {
						changed[key] = value[0]
					}
					_, result, err := recode(t, typ, changed)
					if (err == nil) != wantOK {
						t.Errorf("%s with %s as %v: got error %v, want success: %v", name, key, value, err, wantOK)
					}
					object, _ := result.(map[string]any)
					out, present = object[key]
					return out, present
				}
				required := slices.Contains(shape.Required, key)
				if apart[name+"."+key] {
					continue
				}
				try(!required)

				withNull := maps.Clone(sample)
				withNull[key] = nil
				data, _ := json.Marshal(withNull)
				_, present := try(member.OnError || member.OnNull || schema.Validate(name, data) == nil, nil)
				if nullClears.MatchString(member.Description) && !present {
					t.Errorf("%s.%s: null clears it, but was dropped", name, key)
				}

				if i := c.field([]byte(key), variantOf(c, sample)); i >= 0 && c.fields[i].codec.form == formRaw && key != "_meta" {
					continue // any JSON will do
				}
				var bad any = "malformed"
				if _, isString := sample[key].(string); isString {
					bad = 5
				}
				if out, _ := try(member.OnError, bad); out == bad {
					t.Errorf("%s.%s: a malformed value was kept", name, key)
				}
				if list, ok := sample[key].([]any); ok {
					if out, _ := try(member.SkipItems, append([]any{5}, list...)); member.SkipItems && !cmp.Equal(out, list) {
						t.Errorf("%s.%s: got %v, want the good items %v", name, key, out, list)
					}
				}
			}
		}
	}
}

func variantOf(c *codec, object map[string]any) (tag string) {
	if c.tag != nil {
		tag, _ = object[c.tag.name].(string)
	}
	return tag
}

func TestZeroMessagesAreValid(t *testing.T) {
	schema, _ := loadDefinitions(t)
	for _, message := range []any{
		InitializeRequest{}, InitializeResponse{}, LoadSessionRequest{}, PromptRequest{}, ListSessionsResponse{},
		RequestPermissionRequest{}, SetSessionConfigOptionRequest{}, SetSessionConfigOptionResponse{},
		NewSessionRequest{MCPServers: []MCPServer{&MCPServerStdio{}, &MCPServerHTTP{}, &MCPServerSSE{}}},
		NewSessionResponse{Modes: &SessionModeState{}, ConfigOptions: []SessionConfigOption{{Type: ConfigSelect}, {Type: ConfigBoolean}}},
		SessionNotification{Update: &Plan{}}, SessionNotification{Update: &ToolCall{}}, TerminalOutputResponse{},
	} {
		data, err := Marshal(message)
		if err == nil {
			err = schema.Validate(reflect.TypeOf(message).Name(), data)
		}
		if err != nil {
			t.Errorf("%T as %s: %v", message, data, err)
		}
	}
}
