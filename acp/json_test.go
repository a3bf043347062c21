package acp_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

func text(s string) *acp.TextContent { return &acp.TextContent{Text: s} }

func TestUnmarshalForgivesWhatTheProtocolForgives(t *testing.T) {
	for name, test := range map[string]struct {
		data string
		want any
	}{
		"a malformed optional field is absent": {
			`{"toolCallId":"c","kind":7,"title":[],"status":"failed","_meta":"x"}`,
			&acp.ToolCallUpdate{ToolCallID: "c", Status: acp.ToolFailed}},
		"a half-read field leaves nothing behind": {
			`{"protocolVersion":1,"agentInfo":{"name":"a"}}`,
			&acp.InitializeResponse{ProtocolVersion: 1}},
		"malformed items are left out": {
			`{"entries":[{"content":"lost"},null,{"content":"a","priority":"urgent","status":"pending"}]}`,
			&acp.Plan{Entries: []acp.PlanEntry{{Content: "a", Priority: "urgent", Status: acp.PlanPending}}}},
		"null is an empty list": {
			`{"cwd":"/","mcpServers":null}`, &acp.NewSessionRequest{Cwd: "/"}},
		"null is an empty response":  {" null\n", &acp.LoadSessionResponse{}},
		"no params are empty params": {"", &acp.LogoutRequest{}},
		"the last of a key counts": {
			`{"stopReason":7,"stopReason":"refusal","usage":{"totalTokens":1,"inputTokens":1,"outputTokens":0},"usage":null}`,
			&acp.PromptResponse{StopReason: acp.StopRefusal}},
		"the last tag counts": {
			`{"sessionId":"s","prompt":[{"type":"image","data":"","mimeType":"","text":"a","type":"text"}]}`,
			&acp.PromptRequest{SessionID: "s", Prompt: []acp.ContentBlock{text("a")}}},
		"keys may be escaped, and keep their case": {
			`{"c\u006fntent":"a","CONTENT":"b"}`, &acp.ReadTextFileResponse{Content: "a"}},
		"invalid UTF-8 is replaced": {
			"{\"content\":\"a\xff\\ud800\",\"_meta\":{\"k\":\"\xff\"}}",
			&acp.ReadTextFileResponse{Content: "a\ufffd\ufffd", Meta: []byte("{\"k\":\"\ufffd\"}")}},
		"integers may be spelt as floats": {
			`{"used":1.0,"size":2e5}`, &acp.UsageUpdate{Used: 1, Size: 200000}},
		"the largest uint64 saturates": {
			`{"sessionId":"s","command":"c","outputByteLimit":18446744073709551615}`,
			&acp.CreateTerminalRequest{SessionID: "s", Command: "c", OutputByteLimit: new(int64(math.MaxInt64))}},
		"a malformed patch changes nothing": {
			`{"title":7,"updatedAt":null}`, &acp.SessionInfoUpdate{UpdatedAt: acp.Null[string]()}},
		"a permission request's tool call may carry any tag": {
			`{"sessionId":"s","toolCall":{"sessionUpdate":"tool_call","toolCallId":"c"},"options":[]}`,
			&acp.RequestPermissionRequest{SessionID: "s", ToolCall: acp.ToolCallUpdate{ToolCallID: "c"}, Options: []acp.PermissionOption{}}},
		"a stdio server may say so": {
			`[{"type":"stdio","name":"n","command":"c","args":null,"env":null}]`,
			&[]acp.MCPServer{&acp.MCPServerStdio{Name: "n", Command: "c"}}},
		"the last of a map's key counts": {
			`{"type":"terminal","id":"i","name":"n","env":{"A":7,"B":"b","A":"a"}}`,
			&acp.AuthMethod{Type: acp.AuthTerminal, ID: "i", Name: "n", Env: map[string]string{"A": "a", "B": "b"}}},
		"a mode update may say modeId":      {`{"modeId":"plan"}`, &acp.CurrentModeUpdate{CurrentModeID: "plan"}},
		"currentModeId comes before modeId": {`{"currentModeId":"ask","modeId":"plan"}`, &acp.CurrentModeUpdate{CurrentModeID: "ask"}},
		"a malformed stop reason of a child is absent": {
			`{"state":"idle","stopReason":7}`, &acp.StateUpdate{State: acp.StateIdle}},
	} {
		got := reflect.New(reflect.TypeOf(test.want).Elem()).Interface()
		if err := acp.Unmarshal([]byte(test.data), got); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestUnmarshalNamesWhatItRefuses(t *testing.T) {
	for _, test := range []struct {
		into       any
		data, want string
	}{
		{&acp.PromptResponse{}, `null`, "decode acp.PromptResponse: stopReason is missing"},
		{&acp.PromptResponse{}, `[]`, "want an object, got an array"},
		{&acp.PromptResponse{}, `{"stopReason":"end_turn"} x`, `"x" at offset 26`},
		{&acp.PromptResponse{}, `{"stopReason":7,}`, "invalid JSON"},
		{&acp.PromptResponse{}, `{"stopReason":"end_turn","usage":{"a":tru}}`, "invalid JSON"},
		{&acp.CreateTerminalRequest{}, `{"sessionId":"s","command":"rm","args":["-i",1]}`, "args: item 1: want a string, got a number"},
		{&acp.CreateTerminalRequest{}, `{"sessionId":"s","command":"rm","env":[{"name":"A"}]}`, "env: item 0: value is missing"},
		{&acp.CreateTerminalRequest{}, `{"sessionId":"s","command":"rm","cwd":false}`, "cwd: want a string, got a boolean"},
		{&acp.ReadTextFileRequest{}, `{"sessionId":"s","path":"/a","line":-1}`, "line: -1 is negative"},
		{&acp.ReadTextFileRequest{}, `{"sessionId":"s","path":"/a","limit":1.5}`, "limit: want an integer, got 1.5"},
		{&acp.ReadTextFileRequest{}, `{"sessionId":"s","path":"/a","limit":1e30}`, "limit: 1e30 is out of range"},
		{&acp.WriteTextFileRequest{}, `{"sessionId":"s","path":"/a","content":null}`, "content: want a string, got null"},
		{&acp.PromptRequest{}, `{"sessionId":"s","prompt":[{"text":"a"}]}`, "prompt: item 0: type is missing"},
		{&acp.RequestPermissionResponse{}, `{"outcome":{"outcome":"selected"}}`, "outcome: optionId is missing"},
		{&acp.CreateElicitationRequest{}, `{"mode":"x","message":"m"}`, "sessionId or requestId is missing"},
		{&acp.ElicitationSchema{}, `{"properties":{"a":{"type":"string"},"a":7}}`, `properties: "a": want an object`},
		{&acp.CurrentModeUpdate{}, `{"modeId":7}`, "currentModeId is missing"},
		{&acp.SessionNotification{}, `{"update":{}}`, "sessionId is missing"},
		{acp.Plan{}, `{}`, "want a pointer"},
		{nil, `{}`, "want a pointer"},
	} {
		if err := acp.Unmarshal([]byte(test.data), test.into); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%T from %s: got %v, want %q", test.into, test.data, err, test.want)
		}
	}
}

func TestUnmarshalReplacesTheWholeValue(t *testing.T) {
	got := acp.ToolCallUpdate{Kind: acp.ToolEdit}
	if err := acp.Unmarshal([]byte(`{"toolCallId":"c"}`), &got); err != nil || got.Kind != "" {
		t.Errorf("got %+v, %v; want no kind", got, err)
	}
}

func TestUnknownVariantsRoundTrip(t *testing.T) {
	for data, into := range map[string]any{
		`{"x":[1e400],"sessionUpdate":"future"}`:                                                        new(acp.Update),
		`{"sessionUpdate":"agent_message_chunk","content":{"type":"video","fps":24}}`:                   new(acp.Update),
		`{"sessionUpdate":"tool_call_update","toolCallId":"c","kind":"dream","content":[{"type":"x"}]}`: new(acp.Update),
		`{"type":"resource","resource":{"uri":"u","stream":1}}`:                                         new(acp.ContentBlock),
		`{"type":"acp","name":"n","id":7}`:                                                              new(acp.MCPServer),
		`{"type":"env_var","id":"k","name":"Key","args":7,"vars":[{"name":"KEY"}]}`:                     new(acp.AuthMethod),
		`{"type":"slider","id":"t","name":"T","currentValue":0.5,"options":{}}`:                         new(acp.SessionConfigOption),
		`{"outcome":"deferred","until":3}`:                                                              new(acp.RequestPermissionOutcome),
		`{"mode":"voice","message":"m","requestId":4,"url":{}}`:                                         new(acp.CreateElicitationRequest),
	} {
		if err := acp.Unmarshal([]byte(data), into); err != nil {
			t.Errorf("%s: %v", data, err)
		} else if got := string(marshal(t, into)); got != data {
			t.Errorf("got  %s\nwant %s", got, data)
		}
	}
}

func TestAnUpdateThatCannotBeDecodedIsKept(t *testing.T) {
	for _, test := range []struct {
		data string
		kind acp.UpdateKind
		why  string
	}{
		{`{"sessionUpdate":"tool_call","toolCallId":"c"}`, acp.KindToolCall, "title is missing"},
		{`{"sessionUpdate":"agent_message_chunk","content":{"type":"text"}}`, acp.KindAgentMessageChunk, "content: text is missing"},
		{`{"sessionUpdate":"usage_update","used":"1","size":2}`, acp.KindUsageUpdate, "used: want an integer, got a string"},
		{`{"sessionUpdate":7}`, "", "sessionUpdate: want a string, got a number"},
		{`{}`, "", "sessionUpdate is missing"},
		{`null`, "", "want an object, got null"},
		{`{"sessionUpdate":"future"}`, "future", "<nil>"},
	} {
		update, err := acp.UnmarshalUpdate([]byte(test.data))
		u, ok := update.(*acp.UnknownUpdate)
		if !ok || u.UpdateKind() != test.kind || string(u.Raw) != test.data || fmt.Sprint(u.Err) != test.why {
			t.Errorf("%s: got %+v, %v; want it kept because %s", test.data, update, err, test.why)
		}
	}
	if u, err := acp.UnmarshalUpdate([]byte(`{"sessionUpdate":"future"`)); u != nil || err == nil {
		t.Errorf("half an update gives %v, %v; want only an error", u, err)
	}
}

func TestAChunksTextIsTakenInAnyShape(t *testing.T) {
	for content, want := range map[string]acp.Update{
		`"a\n"`:                    &acp.AgentMessageChunk{Content: text("a\n"), MessageID: "m"},
		`{"text":"a"}`:             &acp.AgentThoughtChunk{Content: text("a"), MessageID: "m"},
		`{"text":"a","type":null}`: &acp.UserMessageChunk{Content: text("a"), MessageID: "m"},
		`[]`:                       &acp.AgentMessageChunk{Content: text(""), MessageID: "m"},
		`["a",{"type":"text","text":"b"},{"text":"c"}]`: &acp.SessionMessageChunk{Content: text("abc"), MessageID: "m"},
	} {
		got, err := acp.UnmarshalUpdate(fmt.Appendf(nil, `{"sessionUpdate":%q,"content":%s,"messageId":"m"}`, want.UpdateKind(), content))
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v (-want +got):\n%s", content, err, diff)
		}
	}
	// To take the text of these would drop the rest in silence.
	for _, content := range []string{`7`, `null`, `{}`, `{"type":"image","text":"a"}`, `["a",{"type":"image","data":"","mimeType":""}]`, `[["a"]]`} {
		got, _ := acp.UnmarshalUpdate([]byte(`{"sessionUpdate":"agent_message_chunk","content":` + content + `}`))
		if u, ok := got.(*acp.UnknownUpdate); !ok || u.Err == nil {
			t.Errorf("%s: got %+v, want an update that could not be decoded", content, got)
		}
	}
}

func TestDecodeReturnsWhatFollowsAndSparesEarlierUpdates(t *testing.T) {
	var n acp.SessionNotification
	rest, err := n.Decode(append(chunk("one"), ` ,"method":"m"}`...))
	if string(rest) != ` ,"method":"m"}` || err != nil {
		t.Fatalf("got %q, %v", rest, err)
	}
	first := n.Update
	if _, err := n.Decode([]byte(`{"sessionId":"other","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"two"}}}`)); err != nil {
		t.Fatal(err)
	}
	want := []any{&acp.AgentMessageChunk{Content: text("one")}, &acp.AgentMessageChunk{Content: text("two")}, acp.SessionID("other")}
	if diff := cmp.Diff(want, []any{first, n.Update, n.SessionID}); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDeepNestingIsRefusedWhereverItHides(t *testing.T) {
	deep := strings.Repeat("[", 1001) + strings.Repeat("]", 1001)
	for _, member := range []string{"rawInput", "kind", "content", "unknown", "_meta"} {
		_, err := new(acp.SessionNotification).Decode(notification(`"sessionUpdate":"tool_call_update","toolCallId":"c",%q:%s`, member, deep))
		if !errors.Is(err, jsonscan.ErrTooDeep) {
			t.Errorf("in %s: got %v", member, err)
		}
	}
}

func TestMarshalWritesWhatAPeerExpects(t *testing.T) {
	type extension struct {
		Block acp.ContentBlock `json:"block"`
		Title acp.Patch[int]   `json:"title,omitzero"`
	}
	for want, v := range map[string]any{
		`{"sessionUpdate":"tool_call_update","toolCallId":"c","content":[]}`:    &acp.ToolCallUpdate{ToolCallID: "c", Content: []acp.ToolCallContent{}},
		`{"sessionId":"","toolCall":{"toolCallId":"c"},"options":[]}`:           acp.RequestPermissionRequest{ToolCall: acp.ToolCallUpdate{ToolCallID: "c"}},
		`{"cwd":"","mcpServers":[{"name":"","command":"","args":[],"env":[]}]}`: acp.NewSessionRequest{MCPServers: []acp.MCPServer{&acp.MCPServerStdio{}}},
		`{"sessionId":"","configId":"","type":"boolean","value":false}`:         acp.SetSessionConfigOptionRequest{Type: acp.ConfigBoolean},
		`{"sessionUpdate":"session_message","messageId":"","content":[]}`:       acp.SessionMessage{Content: acp.Set[[]acp.ContentBlock](nil)},
		`{"outcome":"cancelled"}`:   acp.RequestPermissionOutcome{Outcome: acp.OutcomeCancelled},
		`{"_meta":{"a":"b c"}}`:     acp.Capability{Meta: []byte("{\r\n\"a\": \"b c\"\n}")},
		`{}`:                        acp.Capability{Meta: []byte{}},
		`{"content":"<a>\n\ufffd"}`: acp.ReadTextFileResponse{Content: "<a>\n\xff"},
		`{"block":{"type":"text","text":"<"},"title":3}`: extension{text("<"), acp.Set(3)},
		`"AQ=="`: acp.Set([]byte{1}),
		`-32000`: acp.CodeAuthRequired,
		`[1]`:    json.RawMessage("[\n1]"),
		`null`:   (*acp.Plan)(nil),
	} {
		if got := string(marshal(t, v)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestMarshalRefusesWhatWouldBeLostOrCorrupt(t *testing.T) {
	for want, v := range map[string]any{
		"prompt: item 1: is nil":      acp.PromptRequest{Prompt: []acp.ContentBlock{text(""), (*acp.TextContent)(nil)}},
		"update: is nil":              acp.SessionNotification{},
		"requestedSchema: is nil":     acp.CreateElicitationRequest{Mode: acp.ElicitForm},
		"_meta: invalid JSON":         acp.Capability{Meta: []byte(`{},"id":1`)},
		"needs its Raw":               &acp.UnknownUpdate{Kind: "future"},
		`Bool is set, but Type is ""`: acp.SetSessionConfigOptionRequest{Bool: true},
		"has a field of its own":      acp.AuthMethod{Extra: map[string]json.RawMessage{"id": nil}},
		"both Ungrouped and Groups":   acp.SessionConfigSelectOptions{Ungrouped: make([]acp.SessionConfigSelectOption, 1), Groups: make([]acp.SessionConfigSelectGroup, 1)},
		"unsupported value: NaN":      acp.Cost{Amount: math.NaN()},
	} {
		if data, err := acp.Marshal(v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %s, %v; want %q", data, err, want)
		}
	}
}

func TestUnmarshalFillsTheCallersOwnTypes(t *testing.T) {
	type extension struct {
		Count int
		Call  acp.ToolCall
		Plan  acp.Plan
		Note  acp.Patch[string]
		Code  acp.ErrorCode
		Block acp.ContentBlock
		More  []*extension
	}
	var got extension
	err := acp.Unmarshal([]byte(`{"Count":2,"Call":{"toolCallId":"c","title":"t","kind":7},"Plan":null,"Note":null,"Code":-1,"More":[{}]}`), &got)
	want := extension{Count: 2, Call: acp.ToolCall{ToolCallID: "c", Title: "t"}, Note: acp.Null[string](), Code: -1, More: []*extension{{}}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	var codes []acp.ErrorCode
	if err := acp.Unmarshal([]byte(`[-32000]`), &codes); err != nil || codes[0] != acp.CodeAuthRequired {
		t.Errorf("got %v, %v", codes, err)
	}
}
