package realagents

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// None of the four real agents calls terminals or elicitation, so these tests
// use only the agent on the official SDK.

func TestSDKAgentUsesHostedFilesAndTerminals(t *testing.T) {
	agent := start(t, sdk.mocked(t), driver.Options{Files: &driver.Files{}, Terminals: &driver.Terminals{}})
	session := open(t, agent, driver.SessionConfig{})
	file := filepath.Join(session.Dir(), "lines.txt")
	check(t, os.WriteFile(file, []byte("one\ntwo\nthree\n"), 0o600))

	wantReply(t, session, "mock:read "+file, "two\n")
	wantReply(t, session, "mock:read "+file+".missing", "error -32002")
	wantReply(t, session, `mock:terminal echo "$FROM_AGENT" $(ls) >&2; exit 3`, "set lines.txt (exit 3)")
	wantReply(t, session, "mock:kill tail -f /dev/null", "ended by a signal")
}

func TestCloseEndsAHostedTerminalAndItsDaemons(t *testing.T) {
	agent := start(t, sdk.mocked(t), driver.Options{Terminals: &driver.Terminals{}, Teardown: byScan})
	dir, awaitLitter := litterDir(t)
	session := open(t, agent, driver.SessionConfig{Dir: dir})
	turn, err := session.Prompt(bounded(t), driver.Text("mock:terminal sh litter.sh scatter early; sh litter.sh work"))
	check(t, err)
	awaitLitter(turn.Done(), false)
	check(t, agent.Close())
	wantNothingLeft(t)
}

func TestSDKAgentElicits(t *testing.T) {
	completed := make(chan acp.ElicitationID, 1)
	agent := start(t, sdk.mocked(t), driver.Options{Elicitation: &driver.Elicitation{
		Form: func(_ context.Context, req driver.ElicitationRequest) (acp.CreateElicitationResponse, error) {
			if req.Session == nil || len(req.Params.RequestedSchema.Properties) != 2 {
				t.Errorf("form = %+v in session %v, want two fields and a session", req.Params, req.Session)
			}
			return acp.CreateElicitationResponse{Action: acp.ElicitAccept, Content: map[string]any{"name": "Zoë", "age": 41}}, nil
		},
		URL: func(_ context.Context, req driver.ElicitationRequest) (acp.CreateElicitationResponse, error) {
			if req.Params.URL != "https://example.invalid/login" {
				t.Errorf("URL = %q", req.Params.URL)
			}
			return acp.CreateElicitationResponse{Action: acp.ElicitAccept}, nil
		},
		OnComplete: func(req driver.ElicitationRequest) { completed <- req.Params.ElicitationID },
	}})
	session := open(t, agent, driver.SessionConfig{})
	wantReply(t, session, "mock:form", "accept: Zoë, 41")
	wantReply(t, session, "mock:url", "accept")
	select {
	case id := <-completed:
		if id != "page-1" {
			t.Errorf("completed %q, want page-1", id)
		}
	case <-bounded(t).Done():
		t.Error("OnComplete was not called")
	}
}

func TestSDKAgentIsOfferedNothingByDefault(t *testing.T) {
	session := open(t, start(t, sdk.mocked(t), driver.Options{}), driver.SessionConfig{})
	wantReply(t, session, "mock:terminal true", "Terminals are not offered.")
	wantReply(t, session, "mock:form", "Forms are not offered.")
	wantReply(t, session, "mock:url", "Pages are not offered.")
	wantReply(t, session, "mock:read "+filepath.Join(session.Dir(), "file"), "error -32601")
	wantReply(t, session, "mock:run touch file", "The tool was refused.")
}
