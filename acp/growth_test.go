package acp_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

func list(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

func members(value string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, `,"%x":%s`, i, value)
	}
	return b.String()[1:]
}

func TestAnUpdateThatWouldGrowTooMuchIsRefused(t *testing.T) {
	const option = `{"type":"x","id":"","name":""`
	invalid := `"` + strings.Repeat("\xff", 9<<20) + `"`
	for name, test := range map[string]struct {
		kind    acp.UpdateKind
		members string
	}{
		"a long list":           {acp.KindToolCall, `"toolCallId":"c","title":"","locations":` + list(`{"path":""}`, 500_000)},
		"malformed items":       {acp.KindPlan, `"entries":` + list(`0`, 500_000)},
		"variants":              {acp.KindToolCallUpdate, `"toolCallId":"c","content":` + list(`{"type":"x"}`, 500_000)},
		"many short lists":      {acp.KindConfigOptionUpdate, `"configOptions":` + list(`{"type":"select","id":"","name":"","currentValue":"","options":`+list(`{"value":"","name":""}`, 33)+`}`, 12_000)},
		"many small maps":       {acp.KindConfigOptionUpdate, `"configOptions":` + list(option+`,"":0}`, 50_000)},
		"one large map":         {acp.KindConfigOptionUpdate, `"configOptions":[` + option + "," + members("0", 300_000) + `}]`},
		"invalid UTF-8 in text": {acp.KindAgentMessageChunk, `"content":{"type":"text","text":` + invalid + `}`},
		"in a bare string":      {acp.KindAgentMessageChunk, `"content":` + invalid},
		"in raw JSON":           {acp.KindToolCallUpdate, `"toolCallId":"c","rawOutput":` + invalid},
		"in an unknown update":  {"future", `"x":` + invalid},
	} {
		data := notification(`"sessionUpdate":%q,%s`, test.kind, test.members)
		var n acp.SessionNotification
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := n.Decode(data)
		runtime.ReadMemStats(&after)
		u, ok := n.Update.(*acp.UnknownUpdate)
		if err != nil || !ok || u.Kind != test.kind || !errors.Is(u.Err, jsonscan.ErrTooLarge) {
			t.Errorf("%s: got a %T and %v, want the update refused", name, n.Update, err)
			continue
		}
		if got, want := string(marshal(t, u)), fmt.Sprintf(`{"sessionUpdate":%q}`, test.kind); got != want {
			t.Errorf("%s: kept %.100s, want %s", name, got, want)
		}
		// This counts garbage too, such as the old tables of a map.
		if got, limit := after.TotalAlloc-before.TotalAlloc, uint64(len(data)+jsonscan.MaxGrowth)*3; got > limit {
			t.Errorf("%s: allocated %d bytes, want at most %d", name, got, limit)
		}
	}
}

func TestNoLenientRuleHidesThatAMessageIsTooLarge(t *testing.T) {
	for data, into := range map[string]any{
		`{"sessionId":"s","options":[],"toolCall":{"toolCallId":"c","locations":` + list(`{"path":""}`, 500_000) + `}}`: new(acp.RequestPermissionRequest),
		`{"sessions":[{"sessionId":"s","cwd":"/","additionalDirectories":` + list(`""`, 1_500_000) + `}]}`:              new(acp.ListSessionsResponse),
		`{"properties":{` + members(`{"type":""}`, 100_000) + `}}`:                                                      new(acp.ElicitationSchema),
		`{"` + strings.Repeat("\xff", 9<<20) + `":0}`:                                                                   new(acp.LogoutResponse),
	} {
		if err := acp.Unmarshal([]byte(data), into); !errors.Is(err, jsonscan.ErrTooLarge) {
			t.Errorf("%T: got %.200v, want ErrTooLarge", into, err)
		}
	}
}

func TestALongListWithinTheLimitIsWhole(t *testing.T) {
	var call acp.ToolCallUpdate
	err := acp.Unmarshal([]byte(`{"toolCallId":"c","locations":`+list(`{"path":"/a"},7`, 150_000)+`}`), &call)
	if err != nil || len(call.Locations) != 150_000 {
		t.Errorf("got %d locations, %v; want 150000", len(call.Locations), err)
	}
}
