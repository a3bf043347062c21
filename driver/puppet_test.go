package driver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/testing/schematest"
)

// A puppet is an agent that the test itself plays, frame by frame, inside a
// synctest bubble. It pins down orders of events that a process would leave to
// chance. Where the schema is installed, all that it is sent is validated.
type puppet struct {
	t      *testing.T
	agent  *driver.Agent
	hello  frame
	in     chan []byte
	out    chan frame
	closed chan struct{}
	v2     *v2Wire // nil in ACP v1

	mu     sync.Mutex
	frames []schematest.Frame
	log    strings.Builder
}

type frame struct {
	ID, Params, Result json.RawMessage
	Method             string
	Error              *acp.Error
}

const everything = `"agentCapabilities":{"loadSession":true,
	"promptCapabilities":{"image":true,"audio":true,"embeddedContext":true},"mcpCapabilities":{"http":true,"sse":true},"auth":{"logout":{}},
	"sessionCapabilities":{"list":{},"delete":{},"resume":{},"close":{},"additionalDirectories":{},"systemPrompt":{"mode":{"override":{}}}}},
	"authMethods":[{"id":"key","name":"Key"},{"id":"tui","name":"TUI","type":"terminal","args":["--login"]}]`

const nothing = `"agentCapabilities":{}`

// play runs a test in a bubble, with a puppet that has shaken hands.
func play(t *testing.T, offers string, opts driver.Options, test func(*testing.T, *puppet)) {
	t.Helper()
	var schema *schematest.Schema
	if os.Getenv(schematest.EnvNodeModules) != "" {
		schema = schematest.Load(t)
	}
	synctest.Test(t, func(t *testing.T) {
		p := newPuppet(t)
		opts.Logger = slog.New(slog.NewTextHandler(p, &slog.HandlerOptions{Level: slog.LevelDebug}))
		connect := start(func() (*driver.Agent, error) { return driver.Connect(t.Context(), p, &opts) })
		hello := `{"protocolVersion":1,` + offers + `}`
		if opts.Protocol == 2 {
			hello = helloV2(hello)
		}
		p.hello = p.answer(acp.MethodInitialize, hello)
		if opts.Protocol == 2 {
			p.v2 = &v2Wire{}
		}
		p.agent = connect.must(t)
		defer p.agent.Close()
		test(t, p)
		if err := p.agent.Close(); err != nil {
			t.Error(err)
		}
		if synctest.Wait(); schema != nil { // a last frame may still be on its way
			if err := schema.CheckFrom(schematest.ToAgent, p.frames); err != nil {
				t.Error(err)
			}
		}
	})
}

func newPuppet(t *testing.T) *puppet {
	return &puppet{t: t, in: make(chan []byte), out: make(chan frame, 4096), closed: make(chan struct{})}
}

func (p *puppet) ReadMessage() ([]byte, error) {
	select {
	case msg := <-p.in:
		if msg != nil {
			return msg, nil
		}
	case <-p.closed:
	}
	return nil, io.EOF
}

func (p *puppet) WriteMessage(ctx context.Context, msg []byte) error {
	var f frame
	if err := json.Unmarshal(msg, &f); err != nil {
		p.t.Errorf("the client sent %q: %v", msg, err)
	}
	p.note(schematest.ToAgent, msg)
	select {
	case p.out <- f:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *puppet) Shutdown(context.Context) error {
	close(p.closed)
	return nil
}

func (p *puppet) note(dir schematest.Direction, msg []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The schema knows no vendor's method without an underscore.
	if json.Valid(msg) && !strings.Contains(string(msg), "vendor") {
		p.frames = append(p.frames, schematest.Frame{Dir: dir, Msg: msg})
	}
}

func (p *puppet) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(b)
}

func (p *puppet) logged() string {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// raw sends a line without waiting for it to be handled.
func (p *puppet) raw(line string) {
	for _, line := range p.v2.translate(line) {
		p.verbatim(line)
	}
}

func (p *puppet) verbatim(line string) {
	p.note(schematest.FromAgent, []byte(line))
	p.in <- []byte(line)
}

// send returns once everything that the message sets off has run or is blocked.
func (p *puppet) send(members string, args ...any) {
	p.raw(`{"jsonrpc":"2.0",` + fmt.Sprintf(members, args...) + `}`)
	synctest.Wait()
}

func (p *puppet) hangUp() {
	p.in <- nil
	synctest.Wait()
}

func (p *puppet) next() frame {
	p.t.Helper()
	synctest.Wait()
	select {
	case f := <-p.out:
		return p.v2.read(f)
	default:
		p.t.Fatal("the client sent nothing")
		panic("unreachable")
	}
}

func (p *puppet) expect(method string) frame {
	p.t.Helper()
	f := p.next()
	if f.Method != method {
		p.t.Fatalf("the client sent %q %s%s, want %s", f.Method, f.Params, f.Result, method)
	}
	return f
}

func (p *puppet) expectSilence() {
	p.t.Helper()
	if synctest.Wait(); len(p.out) > 0 {
		f := <-p.out
		p.t.Fatalf("the client sent %q %s%s, want nothing", f.Method, f.Params, f.Result)
	}
}

func (p *puppet) reply(to frame, result string) { p.send(`"id":%s,"result":%s`, to.ID, result) }

func (p *puppet) refuse(to frame, code acp.ErrorCode) {
	p.send(`"id":%s,"error":{"code":%d,"message":"no"}`, to.ID, code)
}

func (p *puppet) answer(method, result string) frame {
	p.t.Helper()
	f := p.expect(method)
	p.reply(f, result)
	return f
}

func (p *puppet) end(prompt frame, reason acp.StopReason) {
	p.reply(prompt, fmt.Sprintf(`{"stopReason":%q}`, reason))
}

func (p *puppet) update(session, kind, members string) {
	p.send(`"method":"session/update","params":{"sessionId":%q,"update":{"sessionUpdate":%q,%s}}`, session, kind, members)
}

func (p *puppet) say(session, text string) {
	p.update(session, "agent_message_chunk", fmt.Sprintf(`"content":{"type":"text","text":%q}`, text))
}

const allKinds = `[{"optionId":"always","name":"","kind":"allow_always"},{"optionId":"once","name":"","kind":"allow_once"},
	{"optionId":"never","name":"","kind":"reject_always"},{"optionId":"no","name":"","kind":"reject_once"}]`

func (p *puppet) ask(id int, session, options string) {
	p.send(`"id":%d,"method":"session/request_permission","params":{"sessionId":%q,"toolCall":{"toolCallId":"t"},"options":%s}`, id, session, options)
}

// outcome returns the option that the client's next frame picks, or "cancelled".
func (p *puppet) outcome() string {
	p.t.Helper()
	var r acp.RequestPermissionResponse
	if f := p.next(); acp.Unmarshal(f.Result, &r) != nil {
		p.t.Fatalf("the client sent %+v, want an outcome", f)
	}
	if r.Outcome.Outcome == acp.OutcomeSelected {
		return string(r.Outcome.OptionID)
	}
	return string(r.Outcome.Outcome)
}

func (p *puppet) session(id string, cfg driver.SessionConfig) *driver.Session {
	p.t.Helper()
	return p.sessionWith(fmt.Sprintf(`{"sessionId":%q}`, id), cfg)
}

func (p *puppet) sessionWith(result string, cfg driver.SessionConfig) *driver.Session {
	p.t.Helper()
	opening := p.open(cfg)
	p.answer(acp.MethodSessionNew, result)
	return opening.must(p.t)
}

func (p *puppet) open(cfg driver.SessionConfig) *pending[*driver.Session] {
	return start(func() (*driver.Session, error) { return p.agent.NewSession(p.t.Context(), cfg) })
}

func (p *puppet) prompt(ctx context.Context, s *driver.Session) (*driver.Turn, frame) {
	p.t.Helper()
	turn, err := s.Prompt(ctx, driver.Text("go"))
	if err != nil {
		p.t.Fatal(err)
	}
	return turn, p.expect(acp.MethodSessionPrompt)
}

// A pending is a call that runs beside the puppet.
type pending[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func start[T any](call func() (T, error)) *pending[T] {
	p := &pending[T]{done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.value, p.err = call()
	}()
	return p
}

func begin(call func() error) *pending[struct{}] {
	return start(func() (struct{}, error) { return struct{}{}, call() })
}

// now fails the test unless the call has returned, with no time passing.
func (p *pending[T]) now(t *testing.T) (T, error) {
	t.Helper()
	if !isClosed(p.done) {
		t.Fatal("the call is still waiting")
	}
	return p.value, p.err
}

func (p *pending[T]) must(t *testing.T) T {
	t.Helper()
	value, err := p.now(t)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func (p *pending[T]) fails(t *testing.T, targets ...error) error {
	t.Helper()
	_, err := p.now(t)
	wantErr(t, err, targets...)
	return err
}

func isClosed(c <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func wantErr(t *testing.T, err error, targets ...error) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %v", targets)
	}
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error %q does not match %q", err, target)
		}
	}
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func sameJSON(t *testing.T, want string, got json.RawMessage) {
	t.Helper()
	var w, g any
	if err := errors.Join(json.Unmarshal([]byte(want), &w), json.Unmarshal(got, &g)); err != nil {
		t.Fatalf("comparing %s with %s: %v", want, got, err)
	}
	same(t, w, g)
}

// describe names an update by its text, or else by its kind.
func describe(u acp.Update) string {
	if chunk, ok := u.(*acp.AgentMessageChunk); ok {
		return acp.TextOf(chunk.Content)
	}
	return string(u.UpdateKind())
}

func drain(turn *driver.Turn) (seen []string) {
	for u := range turn.Updates() {
		seen = append(seen, describe(u))
	}
	return seen
}

// A diary is an OnUpdate that notes each update and where it belongs.
type diary struct {
	mu      sync.Mutex
	entries []string
}

func (d *diary) note(n driver.SessionUpdate) {
	entry := describe(n.Update)
	if n.Replayed {
		entry += " replayed"
	}
	if n.Turn != nil {
		entry += " in turn"
	}
	if n.SessionID != n.Session.ID() {
		entry += " of " + string(n.SessionID)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries = append(d.entries, entry)
}

func (d *diary) read() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.entries
}
