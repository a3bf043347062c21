package audit

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/redact"
	"github.com/acpdrive/acpdrive/teardown"
)

const (
	// maxCalls bounds each list of calls that is kept for a session.
	maxCalls = 1000
	// eventWait bounds the wait for an event that the driver may have dropped.
	eventWait = time.Second
)

// Findings are what was noted of one turn. Their JSON is part of stored formats.
type Findings struct {
	// Refused are the calls that the policy or the user did not allow.
	Refused []Call `json:"refused,omitempty"`
	// Unasked are the commands and edits that the agent reported without
	// asking, under a policy that would have refused them.
	Unasked []Call `json:"unasked,omitempty"`
	// Unlisted counts the calls for which those lists had no room.
	Unlisted int `json:"unlisted,omitempty"`
	// LimitKills are the first of the kills for a limit during the turn.
	LimitKills []teardown.LimitKill `json:"limitKills,omitempty"`
}

// EndedTurn reports whether the agent gave up its turn over a refusal, as Codex does.
func (f *Findings) EndedTurn(result driver.Result) bool {
	return len(f.Refused) > 0 && result.StopReason == acp.StopCancelled && !result.Cancelled
}

func (f *Findings) add(list *[]Call, call Call) {
	if len(*list) < maxCalls {
		*list = append(*list, call)
	} else {
		f.Unlisted++
	}
}

// A Verdict says what became of a request for permission.
type Verdict int

// The verdicts.
const (
	Withdrawn Verdict = iota // the turn ended or the agent gave up first
	Allowed
	Refused
)

// A Log notes the findings of any number of agents. Give each agent Event as
// its OnEvent, and each session a policy from Watch. The zero value is ready.
type Log struct {
	// Restricted says that the policy allows no command and no edit.
	Restricted bool
	// OnVerdict, if set, is told of each request for permission.
	OnVerdict func(Call, Verdict)
	// Secrets are hidden in calls and failures.
	Secrets redact.Store

	mu       sync.Mutex
	sessions map[*driver.Session]*session
	changed  chan struct{} // closed by the next event; nil if nobody waits
	ended    Ended
}

type session struct {
	findings Findings
	calls    map[callKey]*call
	failures map[callKey]Failure // until they are taken
	running  bool                // between a turn's first event and its last
	last     *driver.Turn        // the latest turn whose last event has come

	// When a hosted request, and when anything, was last refused.
	hostRefused, anyRefused time.Time
}

type callKey struct {
	session acp.SessionID
	call    acp.ToolCallID
}

// A call is a tool call that has not ended.
type call struct {
	began    time.Time
	started  bool // the agent has said that it is in progress
	asked    bool
	decided  bool // the policy has answered, and the event has yet to come
	refusing bool // that answer lets nothing run
}

func (l *Log) session(s *driver.Session) *session {
	if l.sessions == nil {
		l.sessions = map[*driver.Session]*session{}
	}
	if l.sessions[s] == nil {
		l.sessions[s] = &session{calls: map[callKey]*call{}, failures: map[callKey]Failure{}}
	}
	return l.sessions[s]
}

func (s *session) call(key callKey, now time.Time) *call {
	c := s.calls[key]
	if c == nil {
		if c = (&call{began: now}); len(s.calls) < maxCalls {
			s.calls[key] = c
		}
	}
	return c
}

// Watch returns a policy that decides as policy does. Nil refuses.
func (l *Log) Watch(policy driver.Policy) driver.Policy {
	policy = driver.FirstOf(policy)
	return func(ctx context.Context, r driver.PermissionRequest) (driver.Decision, error) {
		d, err := policy(ctx, r)
		offered := slices.ContainsFunc(r.Options, func(o acp.PermissionOption) bool { return o.Kind == d.Kind })
		l.mu.Lock()
		defer l.mu.Unlock()
		c := l.session(r.Session).call(callKey{r.SessionID, r.ToolCall.ToolCallID}, time.Now())
		c.decided, c.refusing = true, ctx.Err() == nil && (err != nil || !d.Allows() || !offered)
		return d, err
	}
}

// RefuseHosted notes that a request for a file or a terminal was refused.
func (l *Log) RefuseHosted(of *driver.Session, request *driver.ToolCall) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, now := l.session(of), time.Now()
	s.hostRefused, s.anyRefused = now, now
	s.findings.add(&s.findings.Refused, l.Summarize(request))
}

// Event takes in one event of an agent.
func (l *Log) Event(e driver.Event) {
	if e.Kind == driver.EventPermission {
		l.permission(e)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch e.Kind {
	case driver.EventTurnStart:
		l.session(e.Session).running = true
	case driver.EventTurnEnd:
		l.turnEnd(e)
	case driver.EventToolCall:
		l.toolCall(e)
	case driver.EventSignal:
		// Within a turn, a terminal is signalled because the agent asks for that.
		if s := l.sessions[e.Session]; e.Session != nil && e.Session.Err() != nil && (s == nil || !s.running) {
			l.ended.addTerminal(e.Signal)
		}
	case driver.EventLimit:
		for of, s := range l.sessions {
			if s.running && of.Agent() == e.Agent && len(s.findings.LimitKills) < maxCalls {
				s.findings.LimitKills = append(s.findings.LimitKills, *e.LimitKill)
			}
		}
	case driver.EventExit:
		l.ended.addReport(e.Report)
	}
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// permission calls OnVerdict without the lock, and before AwaitVerdict returns.
func (l *Log) permission(e driver.Event) {
	l.mu.Lock()
	s := l.session(e.Session)
	c := s.call(callKey{e.SessionID, e.ToolCall.ToolCallID}, e.Time)
	verdict := Withdrawn
	if e.Option != nil && driver.Choose(*e.Option).Allows() {
		verdict = Allowed
	} else if e.Option != nil || c.refusing {
		verdict, s.anyRefused = Refused, e.Time
		s.findings.add(&s.findings.Refused, l.Summarize(e.ToolCall))
	}
	l.mu.Unlock()
	if l.OnVerdict != nil {
		l.OnVerdict(l.Summarize(e.ToolCall), verdict)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c.asked, c.decided, c.refusing = true, false, false
}

func (l *Log) toolCall(e driver.Event) {
	s, key := l.session(e.Session), callKey{e.SessionID, e.ToolCall.ToolCallID}
	c := s.call(key, e.Time)
	ran := false
	switch e.ToolCall.Status {
	case acp.ToolCompleted:
		// Some agents call a tool completed whose hosted work was refused.
		ran = s.hostRefused.Before(c.began)
	case acp.ToolFailed:
		// A command that exits with an error is failed, and so is one that never ran.
		ran = e.ToolCall.Kind == acp.ToolExecute && (c.started || e.ToolCall.ExitCode != nil) && s.anyRefused.Before(c.began)
		if len(s.failures) == maxCalls { // nobody takes them
			clear(s.failures)
		}
		s.failures[key] = l.failureOf(e.ToolCall)
	default:
		c.started = c.started || e.ToolCall.Status == acp.ToolInProgress
		return
	}
	if ran && !c.asked && l.forbids(e.ToolCall) {
		s.findings.add(&s.findings.Unasked, l.Summarize(e.ToolCall))
	}
	if !c.decided { // or else the id has been used again, and asked about
		delete(s.calls, key)
	}
	c.asked, c.started = false, false
}

// turnEnd also counts the commands that are still running.
func (l *Log) turnEnd(e driver.Event) {
	s := l.session(e.Session)
	s.running, s.last = false, e.Turn
	for i := range e.Result.ToolCalls {
		open := &e.Result.ToolCalls[i]
		c := s.calls[callKey{e.Session.ID(), open.ToolCallID}]
		if c != nil && c.started && !c.asked && s.anyRefused.Before(c.began) && l.forbids(open) {
			c.asked = true // so that its end does not count it again
			s.findings.add(&s.findings.Unasked, l.Summarize(open))
		}
	}
}

func (l *Log) forbids(call *driver.ToolCall) bool {
	return l.Restricted && slices.Contains([]acp.ToolKind{acp.ToolExecute, acp.ToolEdit, acp.ToolDelete, acp.ToolMove}, call.Kind)
}

// AwaitVerdict returns once OnVerdict has been told of the call, if the policy
// has answered for it. Events and updates come through separate queues, so a
// call's outcome could otherwise be shown before its verdict.
func (l *Log) AwaitVerdict(update driver.SessionUpdate, id acp.ToolCallID) {
	ctx, cancel := context.WithTimeout(context.Background(), eventWait)
	defer cancel()
	l.await(ctx.Done(), func() bool {
		c := l.session(update.Session).calls[callKey{update.SessionID, id}]
		return c == nil || !c.decided
	})
}

// TakeFailure returns what the driver has gathered of a call that has just failed.
func (l *Log) TakeFailure(update driver.SessionUpdate, id acp.ToolCallID) (failure Failure) {
	ctx, cancel := context.WithTimeout(context.Background(), eventWait)
	defer cancel()
	l.await(ctx.Done(), func() (found bool) {
		failures, key := l.session(update.Session).failures, callKey{update.SessionID, id}
		failure, found = failures[key]
		delete(failures, key)
		return found
	})
	return failure
}

// Take returns the findings of a turn that has ended, and forgets them.
func (l *Log) Take(turn *driver.Turn) (findings Findings) {
	l.await(turn.Session().Agent().Done(), func() bool { return l.session(turn.Session()).last == turn })
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.session(turn.Session())
	findings, s.findings = s.findings, Findings{}
	return findings
}

// Forget frees what is kept of a session that will have no more turns.
func (l *Log) Forget(s *driver.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sessions, s)
}

// await waits until stop is closed, or done is true. It calls done with the lock held.
func (l *Log) await(stop <-chan struct{}, done func() bool) {
	for {
		l.mu.Lock()
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		changed, finished := l.changed, done()
		l.mu.Unlock()
		if finished {
			return
		}
		select {
		case <-changed:
		case <-stop:
			return
		}
	}
}

// Ended returns what teardown has ended so far.
func (l *Log) Ended() Ended {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended
}
