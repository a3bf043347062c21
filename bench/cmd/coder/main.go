// Coder does the jobs with github.com/coder/acp-go-sdk, in the way of that
// module's example client.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"

	"github.com/coder/acp-go-sdk"

	"github.com/acpdrive/acpdrive/bench/internal/work"
)

func main() { work.Main(work.Runners(open)) }

type client struct {
	acp.Client // for the methods that the agent never calls

	cmd     *exec.Cmd
	in      io.WriteCloser
	conn    *acp.ClientSideConnection
	session acp.SessionId
	tally   *work.Tally
}

func open(job work.Job, tally *work.Tally) (work.Client, error) {
	c := &client{cmd: job.Command(), tally: tally}
	in, errIn := c.cmd.StdinPipe()
	out, errOut := c.cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, c.cmd.Start()); err != nil {
		return nil, err
	}
	c.in, c.conn = in, acp.NewClientSideConnection(c, in, out)
	ctx := context.Background()
	_, err := c.conn.Initialize(ctx, acp.InitializeRequest{
		ProtocolVersion:    acp.ProtocolVersionNumber,
		ClientCapabilities: acp.ClientCapabilities{Fs: acp.FileSystemCapabilities{ReadTextFile: true}},
	})
	if err != nil {
		return nil, err
	}
	session, err := c.conn.NewSession(ctx, acp.NewSessionRequest{Cwd: job.Dir, McpServers: []acp.McpServer{}})
	c.session = session.SessionId
	return c, err
}

func (c *client) Prompt(text string) error {
	_, err := c.conn.Prompt(context.Background(), acp.PromptRequest{SessionId: c.session, Prompt: []acp.ContentBlock{acp.TextBlock(text)}})
	return err
}

func (c *client) Close() error { return errors.Join(c.in.Close(), c.cmd.Wait()) }

func (c *client) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	switch u := n.Update; {
	case u.AgentMessageChunk != nil:
		c.tally.Add(u.AgentMessageChunk.Content.Text.Text)
	case u.ToolCall != nil:
		c.tally.Add(string(u.ToolCall.ToolCallId))
	case u.ToolCallUpdate != nil:
		if content, ok := u.ToolCallUpdate.Content.Value(); ok {
			c.tally.Add(content[0].Diff.NewText)
		} else {
			c.tally.Add(string(u.ToolCallUpdate.ToolCallId))
		}
	}
	return nil
}

func (*client) ReadTextFile(_ context.Context, r acp.ReadTextFileRequest) (acp.ReadTextFileResponse, error) {
	text, err := os.ReadFile(r.Path)
	return acp.ReadTextFileResponse{Content: string(text)}, err
}

func (*client) RequestPermission(_ context.Context, r acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	selected := &acp.RequestPermissionOutcomeSelected{OptionId: r.Options[0].OptionId}
	return acp.RequestPermissionResponse{Outcome: acp.RequestPermissionOutcome{Selected: selected}}, nil
}
