package mockmodel

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAnswersTheNewestUnansweredInput(t *testing.T) {
	for name, tc := range map[string]struct {
		entries []entry
		want    reply
	}{
		"no directive": {
			[]entry{{fromUser, "Hello."}}, reply{text: Greeting},
		},
		"directive between the agent's own text": {
			[]entry{{fromUser, "<context>\nmock:run ls -l\n</context>"}, {fromUser, "<reminder/>"}}, reply{action: run, text: "ls -l"},
		},
		"directive already answered": {
			[]entry{{fromUser, "mock:run ls"}, {fromModel, "Done."}, {fromUser, "Thanks."}}, reply{text: Greeting},
		},
		"tool result that quotes a directive": {
			[]entry{{fromUser, "mock:run cat f"}, {fromTool, "mock:fail"}}, reply{text: ToolReply + "mock:fail"},
		},
		"prompt merged with a cancelled one": {
			[]entry{{fromUser, "mock:hang on\nmock:say next"}}, reply{text: "next"},
		},
		"file": {
			[]entry{{fromUser, "mock:write /a two words"}}, reply{action: write, path: "/a", text: "two words\n"},
		},
		"call by the end of a name": {
			[]entry{{fromUser, `mock:call ping {"a": 1}`}}, reply{action: call, tool: tool{name: "mcp_host_ping"}, text: `{"a": 1}`},
		},
		"call of a tool that is not offered": {
			[]entry{{fromUser, "mock:call host.pong"}}, reply{action: call, tool: tool{name: "pong", namespace: "host"}, text: "{}"},
		},
		"tools": {
			[]entry{{fromUser, "mock:tools"}}, reply{text: "mcp_host_ping bash"},
		},
		"recall": {
			[]entry{{fromUser, "mock:say a"}, {fromModel, "a"}, {fromUser, "mock:say b"}, {fromModel, "b"}, {fromUser, "mock:recall"}}, reply{text: "I said: a, b"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := conversation{tools: []tool{{name: "mcp_host_ping"}, {name: "bash"}}, entries: tc.entries}
			if diff := cmp.Diff(tc.want, c.decide(), cmp.AllowUnexported(reply{}, tool{})); diff != "" {
				t.Errorf("reply (-want +got):\n%s", diff)
			}
		})
	}
}

func TestSideRequestsAreNotObeyed(t *testing.T) {
	c := conversation{entries: []entry{{fromUser, "Write a title for: mock:hang on"}}}
	if got := c.decide(); got.action != say || got.text != Greeting {
		t.Errorf("reply to a request without tools = %+v, want the greeting", got)
	}
}
