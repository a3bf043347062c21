package stubagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	methodInitialize    = "initialize"
	methodNew           = "session/new"
	methodLoad          = "session/load"
	methodResume        = "session/resume"
	methodFork          = "session/fork"
	methodList          = "session/list"
	methodPrompt        = "session/prompt"
	methodCancel        = "session/cancel"
	methodCancelRequest = "$/cancel_request"
)

// An agent routes the client's messages to scripts and to the usual handlers.
type agent struct {
	*conn
	scenario Scenario
	matchers []*regexp.Regexp // one for each of scenario.Prompts
	workdir  string
	store    store
	open     context.Context // ends when the stub begins to shut down
	shutDown context.CancelFunc
	scripts  sync.WaitGroup
	tools    atomic.Int64
	v2       atomic.Bool // ACP v2 has been agreed

	mu            sync.Mutex     // never held across a wait
	client        jsontext.Value // the params of initialize
	authenticated bool
	sessions      []*session
	sessionCount  int
	sessionSerial int
	unanswered    []*exchange
	calls         map[string][]chan jsontext.Value // by id
	callCount     int
	position      int
	seen          map[string]methodCount // by method
	arrival       chan struct{}          // closed and replaced by announce
}

// A methodCount says how often a method has come, and the position of the latest.
type methodCount struct{ count, latest int }

// An exchange is a request or notification from the client, and the state of
// its handling.
type exchange struct {
	message
	frame       jsontext.Value
	params      params
	badParams   error
	sessionID   string
	count       int
	position    int
	queuedAfter []chan struct{} // for a prompt, the done channels of the turns ahead of it

	// For ACP v2.
	onlyInV1  bool
	accepted  atomic.Bool  // a prompt's response has been sent, and an idle will end it
	messages  atomic.Int64 // numbers the messages of its steps
	usersTurn atomic.Bool  // the last chunk was the user's

	// For a prompt, guarded by the agent's mu.
	steers []*exchange // accepted, and not yet taken by a step
	ending bool        // it accepts no more steers

	ctx       context.Context // ends at a cancel or when the stub shuts down
	interrupt context.CancelFunc
	cancelled chan struct{}
	answered  atomic.Bool
	done      chan struct{} // closed once it is answered, or never will be
}

func newAgent(c *conn, scenario Scenario) *agent {
	a := &agent{
		conn: c, scenario: scenario, store: store(scenario.Store), arrival: make(chan struct{}),
		calls: map[string][]chan jsontext.Value{}, seen: map[string]methodCount{},
	}
	a.open, a.shutDown = context.WithCancel(c.life)
	a.workdir, _ = os.Getwd() // only a default, for steps outside any session
	a.byteDelay = scenario.ByteDelay
	if scenario.CRLF {
		a.lineEnd = "\r\n"
	}
	for _, prompt := range scenario.Prompts {
		a.matchers = append(a.matchers, regexp.MustCompile(prompt.Match))
	}
	for _, saved := range scenario.Sessions {
		s := a.addSession(string(saved.ID))
		s.dir, s.title, s.origin = cmp.Or(saved.Dir, a.workdir), saved.Title, s.id
	}
	return a
}

func (a *agent) serve() error {
	defer a.shutDown()
	if a.store != "" {
		a.checkStore(os.MkdirAll(string(a.store), 0o700))
	}
	a.fail(a.newScript(&exchange{ctx: a.open}).run(a.scenario.OnStart))
	if err := a.receive(a.dispatch); err != nil {
		return err
	}
	a.fail(a.newScript(&exchange{ctx: a.open}).run(a.scenario.OnEOF))
	if a.scenario.IgnoreEOF {
		<-a.life.Done()
	}
	a.shutDown()
	a.scripts.Wait()
	return nil
}

// dispatch runs on the reading goroutine, so messages take effect in wire
// order. Work that may block gets a goroutine of its own.
func (a *agent) dispatch(frame []byte) {
	var m message
	err := json.Unmarshal(frame, &m, lenient)
	switch {
	case err != nil && !jsontext.Value(frame).IsValid(lenient):
		a.reject(nil, refusal(codeParse, "Parse error: %v", err))
	case err == nil && m.Method == "" && (m.Result != nil || m.Error != nil):
		a.deliver(m.ID, frame)
	case err != nil || m.Method == "" || m.JSONRPC != "2.0":
		a.reject(m.ID, refusal(codeInvalid, `Invalid request: want an object with "jsonrpc":"2.0" and a method`))
	default:
		a.handle(a.admit(m, frame))
	}
}

func (a *agent) reject(id jsontext.Value, failure *rpcError) {
	if id == nil {
		id = jsontext.Value("null")
	}
	a.fail(a.write(a.frame(message{ID: id, Error: encode(failure)})))
}

// admit records a message and applies the effects that no scenario can
// override, such as a cancel.
func (a *agent) admit(m message, frame []byte) *exchange {
	exists := true
	if a.v2.Load() {
		m.Method, exists = methodInV1(m)
	}
	e := &exchange{message: m, frame: frame, ctx: a.open, onlyInV1: !exists}
	if m.Params != nil {
		e.badParams = json.Unmarshal(m.Params, &e.params, lenient)
	}
	e.sessionID = e.params.SessionID

	a.mu.Lock()
	defer a.mu.Unlock()
	a.position++
	e.count, e.position = a.seen[m.Method].count+1, a.position
	a.seen[m.Method] = methodCount{e.count, e.position}
	a.announce()
	if m.ID != nil {
		e.ctx, e.interrupt = context.WithCancel(a.open)
		e.cancelled, e.done = make(chan struct{}), make(chan struct{})
		a.unanswered = append(a.unanswered, e)
	}
	switch m.Method {
	case methodInitialize:
		a.client = m.Params
	case methodNew:
		e.sessionID = a.newSessionID()
	case methodLoad, methodResume, methodFork, methodList:
		a.readStore()
	case methodPrompt:
		for _, turn := range a.turnsBefore(e) {
			e.queuedAfter = append(e.queuedAfter, turn.done)
		}
	case methodCancel:
		a.cancelTurns(e)
	case methodCancelRequest:
		for _, other := range a.unanswered {
			if string(other.ID) == string(e.params.RequestID) {
				other.cancel()
			}
		}
	}
	return e
}

// announce wakes the steps that wait for a message. The caller holds a.mu.
func (a *agent) announce() {
	close(a.arrival)
	a.arrival = make(chan struct{})
}

// cancel must be called with the agent's mu held.
func (e *exchange) cancel() {
	if !e.wasCancelled() {
		close(e.cancelled)
		e.interrupt()
	}
}

func (e *exchange) wasCancelled() bool {
	select {
	case <-e.cancelled:
		return true
	default:
		return false
	}
}

// turnsBefore returns the session's prompts that came before e and are still
// open. The caller holds a.mu.
func (a *agent) turnsBefore(e *exchange) []*exchange {
	var turns []*exchange
	for _, other := range a.unanswered {
		if other.Method == methodPrompt && other.sessionID == e.sessionID && other.position < e.position {
			turns = append(turns, other)
		}
	}
	return turns
}

func (a *agent) cancelTurns(e *exchange) []*exchange {
	turns := a.turnsBefore(e)
	for _, turn := range turns {
		turn.cancel()
	}
	return turns
}

func (a *agent) handle(e *exchange) {
	s := a.newScript(e)
	steps, scripted := a.scenario.On[e.Method]
	scripted = scripted && !e.onlyInV1
	if e.ID == nil {
		if scripted {
			a.scripts.Go(func() { a.fail(s.run(steps)) })
		}
		return
	}
	failure := a.checkAuth(e)
	if failure == nil && !scripted {
		failure = a.checkRequest(e)
	}
	switch {
	case failure != nil:
		s.finish(a.answer(e, nil, failure))
	case e.Method == methodPrompt:
		if joined, err := a.takePrompt(e); joined || err != nil {
			s.finish(err)
			return
		}
		a.scripts.Go(func() { s.finish(s.turn()) })
	case scripted || a.mayWait(e):
		a.scripts.Go(func() { s.finish(s.run(steps)) })
	default:
		s.finish(nil)
	}
}

// turn waits for the session's earlier turns, as most real agents do, and
// plays the steps for its prompt.
func (s *script) turn() error {
	for _, done := range s.exchange.queuedAfter {
		if err := until(s.life, done); err != nil {
			return err
		}
	}
	if len(s.exchange.queuedAfter) > 0 && s.exchange.wasCancelled() && !s.scenario.IgnoreCancel {
		return errInterrupted
	}
	if err := s.accept(s.exchange); err != nil {
		return err
	}
	s.rememberPrompt(s.exchange)
	return s.run(s.stepsFor(s.prompt, s.scenario.Turn))
}

// stepsFor returns the steps of the first of Prompts that matches, or else
// fallback, or else an echo.
func (a *agent) stepsFor(prompt string, fallback Steps) Steps {
	for i, matcher := range a.matchers {
		if matcher.MatchString(prompt) {
			return a.scenario.Prompts[i].Steps
		}
	}
	if len(fallback) == 0 {
		return Steps{Say("${prompt}")}
	}
	return fallback
}

// finish answers the request if its steps have not. err is how they ended.
func (s *script) finish(err error) {
	defer s.exchange.interrupt()
	if err == nil {
		err = s.proceed()
	}
	switch e := s.exchange; {
	case e.answered.Load():
	case !errors.Is(err, errInterrupted):
		s.settle(e)
	case e.Method == methodPrompt:
		err = s.answer(e, object{"stopReason": "cancelled"}, nil)
	default:
		err = s.answer(e, nil, refusal(codeCancelled, "Request cancelled"))
	}
	s.fail(err)
}

func (a *agent) answer(e *exchange, result any, failure *rpcError) error {
	if e.ID == nil {
		return fmt.Errorf("cannot answer %s: the client sent it as a notification", e.Method)
	}
	response := message{ID: a.responseID(e)}
	if failure != nil {
		response.Error = encode(failure)
	} else {
		response.Result = encode(result)
	}
	data := a.frame(response)
	if a.v2.Load() {
		data = a.answerV2(e, response)
	}
	// Mark the request answered before writing, so that the client's next prompt
	// finds the session idle. Hold the output meanwhile, so that a queued turn's
	// updates come after the answer.
	err := a.withOutput(func() error {
		a.settle(e)
		return a.put(data)
	})
	a.settle(e)
	return err
}

func (a *agent) responseID(e *exchange) jsontext.Value {
	if a.scenario.StringIDs {
		return encode(textAt(e.ID, ""))
	}
	return e.ID
}

func (a *agent) settle(e *exchange) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !e.answered.Swap(true) {
		a.unanswered = slices.DeleteFunc(a.unanswered, func(other *exchange) bool { return other == e })
		close(e.done)
	}
}

// A call is a request of the stub's that the client has yet to answer.
type call struct {
	id     jsontext.Value
	answer chan jsontext.Value
}

func (a *agent) request(id jsontext.Value, method string, params jsontext.Value) (call, error) {
	answer := make(chan jsontext.Value, 1)
	a.mu.Lock()
	if id == nil {
		id = jsontext.Value(strconv.Itoa(a.callCount))
		a.callCount++
	}
	key := idKey(id)
	a.calls[key] = append(a.calls[key], answer)
	a.mu.Unlock()
	return call{id, answer}, a.write(a.frame(message{ID: id, Method: method, Params: params}))
}

// idKey tells 1 from "1", but not a string from the same string escaped.
func idKey(id jsontext.Value) string { return id.Kind().String() + textAt(id, "") }

func (a *agent) deliver(id, frame jsontext.Value) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := idKey(id)
	if waiting := a.calls[key]; len(waiting) > 0 {
		waiting[0] <- frame
		if a.calls[key] = waiting[1:]; len(waiting) == 1 {
			delete(a.calls, key)
		}
	}
}

func (a *agent) await(ctx context.Context, c call) (jsontext.Value, error) {
	select {
	case answer := <-c.answer:
		return answer, nil
	case <-ctx.Done():
	}
	if len(c.answer) > 0 {
		return <-c.answer, nil
	}
	if a.open.Err() != nil {
		return nil, errInterrupted
	}
	return nil, cmp.Or(a.notify(methodCancelRequest, encode(object{"requestId": c.id})), errInterrupted)
}
