package peers

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"sync"
	"testing"

	coder "github.com/coder/acp-go-sdk"
	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

// coderClient serves the stub from memory, and notes what it is told.
type coderClient struct {
	coder.Client // the methods that the scenario never calls

	mu      sync.Mutex
	notes   []string
	waiting chan struct{}
}

func (c *coderClient) note(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notes = append(c.notes, text)
}

func (c *coderClient) take() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	notes := c.notes
	c.notes = nil
	return notes
}

func (c *coderClient) SessionUpdate(_ context.Context, n coder.SessionNotification) error {
	switch u := n.Update; {
	case u.UserMessageChunk != nil:
		c.note("user: " + u.UserMessageChunk.Content.Text.Text)
	case u.AgentThoughtChunk != nil:
		c.note("thought: " + u.AgentThoughtChunk.Content.Text.Text)
	case u.Plan != nil:
		c.note("plan: " + u.Plan.Entries[0].Content)
	case u.ToolCall != nil:
		c.note("tool: " + u.ToolCall.Title)
	case u.ToolCallUpdate != nil:
		status, _ := u.ToolCallUpdate.Status.Value()
		c.note("tool: " + string(status))
	case u.AgentMessageChunk != nil && u.AgentMessageChunk.Content.Text.Text == "waiting":
		close(c.waiting)
	case u.AgentMessageChunk != nil:
		c.note(u.AgentMessageChunk.Content.Text.Text)
	}
	return nil
}

func (*coderClient) RequestPermission(_ context.Context, r coder.RequestPermissionRequest) (coder.RequestPermissionResponse, error) {
	return coder.RequestPermissionResponse{Outcome: coder.RequestPermissionOutcome{
		Selected: &coder.RequestPermissionOutcomeSelected{OptionId: r.Options[0].OptionId},
	}}, nil
}

func (*coderClient) WriteTextFile(context.Context, coder.WriteTextFileRequest) (coder.WriteTextFileResponse, error) {
	return coder.WriteTextFileResponse{}, nil
}

func (*coderClient) ReadTextFile(context.Context, coder.ReadTextFileRequest) (coder.ReadTextFileResponse, error) {
	return coder.ReadTextFileResponse{Content: "written"}, nil
}

func (*coderClient) CreateTerminal(_ context.Context, r coder.CreateTerminalRequest) (coder.CreateTerminalResponse, error) {
	return coder.CreateTerminalResponse{TerminalId: coder.TerminalId(strings.Join(r.Args, " "))}, nil
}

func (*coderClient) WaitForTerminalExit(context.Context, coder.WaitForTerminalExitRequest) (coder.WaitForTerminalExitResponse, error) {
	return coder.WaitForTerminalExitResponse{ExitCode: new(int64(0))}, nil
}

func (*coderClient) TerminalOutput(_ context.Context, r coder.TerminalOutputRequest) (coder.TerminalOutputResponse, error) {
	return coder.TerminalOutputResponse{Output: string(r.TerminalId)}, nil
}

func (*coderClient) ReleaseTerminal(context.Context, coder.ReleaseTerminalRequest) (coder.ReleaseTerminalResponse, error) {
	return coder.ReleaseTerminalResponse{}, nil
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestCoderSDKCanUseEveryMethod(t *testing.T) {
	command := stubtest.Load(t, "testdata/work.yaml").Command()
	cmd := exec.Command(command.Path, command.Args...)
	cmd.Env = command.Env.Environ()
	stdin, stdout := must(cmd.StdinPipe())(t), must(cmd.StdoutPipe())(t)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	client := &coderClient{waiting: make(chan struct{})}
	agent := coder.NewClientSideConnection(client, stdin, stdout)
	t.Cleanup(func() {
		stdin.Close()
		<-agent.Done()
		equal(t, nil, cmd.Wait())
	})
	ctx, dir, none := t.Context(), t.TempDir(), []coder.McpServer{}

	hello := must(agent.Initialize(ctx, coder.InitializeRequest{
		ProtocolVersion:    coder.ProtocolVersionNumber,
		ClientCapabilities: coder.ClientCapabilities{Fs: coder.FileSystemCapabilities{ReadTextFile: true, WriteTextFile: true}, Terminal: true},
	}))(t)
	must(agent.Authenticate(ctx, coder.AuthenticateRequest{MethodId: hello.AuthMethods[0].Agent.Id}))(t)
	session := must(agent.NewSession(ctx, coder.NewSessionRequest{Cwd: dir, McpServers: none}))(t)
	id := session.SessionId
	prompt := func(text string) (coder.PromptResponse, error) {
		return agent.Prompt(ctx, coder.PromptRequest{SessionId: id, Prompt: []coder.ContentBlock{coder.TextBlock(text)}})
	}
	must(agent.SetSessionMode(ctx, coder.SetSessionModeRequest{SessionId: id, ModeId: session.Modes.AvailableModes[1].Id}))(t)
	must(agent.SetSessionConfigOption(ctx, coder.SetSessionConfigOptionRequest{
		ValueId: &coder.SetSessionConfigOptionValueId{SessionId: id, ConfigId: "model", Value: "stub-large"},
	}))(t)

	equal(t, coder.StopReasonEndTurn, must(prompt("work"))(t).StopReason)
	turn := []string{"thought: hm", "plan: Build", "tool: Build", "tool: in_progress", "tool: completed", "allowed written ran stub-large"}
	equal(t, turn, client.take())
	must(agent.CloseSession(ctx, coder.CloseSessionRequest{SessionId: id}))(t)
	must(agent.LoadSession(ctx, coder.LoadSessionRequest{SessionId: id, Cwd: dir, McpServers: none}))(t)
	equal(t, append([]string{"user: work"}, turn...), client.take())
	equal(t, "ask", must(agent.ResumeSession(ctx, coder.ResumeSessionRequest{SessionId: id, Cwd: dir}))(t).Modes.CurrentModeId)

	cancelled := make(chan error, 1)
	go func() {
		<-client.waiting
		cancelled <- agent.Cancel(ctx, coder.CancelNotification{SessionId: id})
	}()
	equal(t, coder.StopReasonCancelled, must(prompt("wait"))(t).StopReason)
	equal(t, nil, <-cancelled)

	equal(t, dir, must(agent.ListSessions(ctx, coder.ListSessionsRequest{}))(t).Sessions[0].Cwd)
	must(agent.DeleteSession(ctx, coder.DeleteSessionRequest{SessionId: id}))(t)
	_, err := prompt("gone")
	if refusal, ok := errors.AsType[*coder.RequestError](err); !ok || refusal.Code != -32002 {
		t.Errorf("prompt on a deleted session: %v", err)
	}
	must(agent.Logout(ctx, coder.LogoutRequest{}))(t)
}
