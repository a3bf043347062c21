package stubagent_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/internal/testing/schematest"
	"github.com/acpdrive/acpdrive/stubagent"
)

// A client speaks raw JSON-RPC to a stub, so that these tests see the very bytes.
type client struct {
	t      *testing.T
	in     io.WriteCloser
	lines  chan string
	exit   chan error
	stderr strings.Builder // read it only after exit
	dir    string
	nextID int
	frames []schematest.Frame
}

func newClient(t *testing.T, in io.WriteCloser, out io.Reader) *client {
	c := &client{t: t, in: in, lines: make(chan string, 1<<16), exit: make(chan error, 1), dir: os.TempDir()}
	go func() {
		defer close(c.lines)
		for lines := bufio.NewReader(out); ; {
			line, err := lines.ReadString('\n')
			if line != "" {
				c.lines <- line
			}
			if err != nil {
				return
			}
		}
	}()
	return c
}

func serve(t *testing.T, scenario stubagent.Scenario) *client {
	stubIn, in := io.Pipe()
	out, stubOut := io.Pipe()
	c := newClient(t, in, out)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer stubIn.Close()
		defer stubOut.Close()
		c.exit <- stubagent.Serve(ctx, stubIn, stubOut, scenario, &stubagent.Options{Stderr: &c.stderr})
	}()
	t.Cleanup(cancel)
	return c
}

// bubble runs a test on a fake clock, where a hang or a leaked goroutine fails at once.
func bubble(t *testing.T, source string, test func(*testing.T, *client)) {
	t.Helper()
	scenario := parse(t, source)
	synctest.Test(t, func(t *testing.T) { test(t, serve(t, scenario)) })
}

func parse(t *testing.T, source string) stubagent.Scenario {
	t.Helper()
	scenario, err := stubagent.Parse([]byte("version: 1\n" + source))
	if err != nil {
		t.Fatal(err)
	}
	return scenario
}

func quote(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted)
}

// send writes the members of a message. $DIR in them is the workspace.
func (c *client) send(format string, args ...any) {
	c.t.Helper()
	frame := `{"jsonrpc":"2.0",` + strings.ReplaceAll(fmt.Sprintf(format, args...), `"$DIR`, strings.TrimSuffix(quote(c.dir), `"`)) + "}"
	c.frames = append(c.frames, schematest.Frame{Dir: schematest.ToAgent, Msg: []byte(frame)})
	if _, err := io.WriteString(c.in, frame+"\n"); err != nil {
		c.t.Fatalf("send %.200s: %v; the stub returned %v", frame, err, <-c.exit)
	}
}

func (c *client) request(method, params string) {
	c.t.Helper()
	c.nextID++
	c.send(`"id":%d,"method":%q,"params":%s`, c.nextID, method, params)
}

func (c *client) line() string {
	c.t.Helper()
	line, open := <-c.lines
	if !open {
		c.t.Fatalf("the output ended; the stub returned %v", <-c.exit)
	}
	c.frames = append(c.frames, schematest.Frame{Dir: schematest.FromAgent, Msg: []byte(line)})
	return line
}

// expect reads one frame for each want, which must hold all of its parts,
// separated by " & ". It returns the last.
func (c *client) expect(wants ...string) (line string) {
	c.t.Helper()
	for _, want := range wants {
		line = c.line()
		contains(c.t, line, want)
	}
	return line
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	for part := range strings.SplitSeq(want, " & ") {
		if !strings.Contains(got, part) {
			t.Fatalf("got  %.2000s\nwant %s in it", got, part)
		}
	}
}

func (c *client) call(method, params string, wants ...string) string {
	c.t.Helper()
	c.request(method, params)
	return c.expect(wants...)
}

const (
	hello     = `{"protocolVersion":1,"clientCapabilities":{"fs":{"readTextFile":true,"writeTextFile":true},"terminal":true}}`
	workspace = `{"cwd":"$DIR","mcpServers":[]}`
	first     = `{"sessionId":"session-1"}`
	reopen    = `{"sessionId":"session-1","cwd":"$DIR","mcpServers":[]}`
	endTurn   = `"stopReason":"end_turn"`
	cancelled = `"stopReason":"cancelled"`
)

func (c *client) open() {
	c.t.Helper()
	c.call("initialize", hello, `"protocolVersion":1`)
	c.call("session/new", workspace, `"sessionId":"session-1"`)
}

func prompt(session, text string) string {
	return fmt.Sprintf(`{"sessionId":%q,"prompt":[{"type":"text","text":%s}]}`, session, quote(text))
}

func (c *client) prompt(text string, wants ...string) string {
	c.t.Helper()
	return c.call("session/prompt", prompt("session-1", text), wants...)
}

func (c *client) cancel() { c.send(`"method":"session/cancel","params":%s`, first) }

// answer replies to the next frame, which must be a request like want.
func (c *client) answer(want, members string) {
	c.t.Helper()
	var request struct{ ID json.RawMessage }
	if err := json.Unmarshal([]byte(c.expect(want)), &request); err != nil {
		c.t.Fatal(err)
	}
	c.send(`"id":%s,%s`, request.ID, members)
}

// quiet checks, in a bubble, that the stub is alive and has nothing to say.
func (c *client) quiet() {
	c.t.Helper()
	synctest.Wait()
	if len(c.exit) > 0 {
		c.t.Fatalf("the stub returned %v", <-c.exit)
	}
	if len(c.lines) > 0 {
		c.t.Fatalf("unexpected %s", <-c.lines)
	}
}

func said(text string) string { return `agent_message_chunk & "text":` + quote(text) }

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
