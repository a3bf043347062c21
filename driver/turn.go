package driver

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/dialect"
	"github.com/acpdrive/acpdrive/driver/internal/queue"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// A Turn is one prompt and what the agent does about it.
type Turn struct {
	session *Session
	ctx     context.Context
	began   time.Time
	work    *work // nil if the agent has no process
	done    chan struct{}

	// The session's mu guards the rest.
	phase      phase
	params     []byte // kept only while a retry is possible
	logins     *loginResult
	call       *rpc.Call // the prompt, or the wait for the end of the work on it
	prompted   bool      // the prompt has been answered
	lostBefore int64     // the agent's lostUpdates when the turn began
	unwatch    func() bool
	timer      *time.Timer
	cancelled  time.Time // zero if we have not
	cause      error     // why we cancelled, unless the caller did
	failed     bool      // the session failed on our side, as by an overflow

	updates   queue.Queue[acp.Update]
	arrived   sync.Cond
	ranging   int  // loops over Updates
	waiting   int  // calls of Wait
	unwatched bool // nobody wants the updates

	steering  steering
	earlyIdle earlyIdle
	asking    askingClock

	reply    reply
	result   Result
	err      error
	caughtUp <-chan struct{}
	panicked error // OnUpdate's panic on one of the turn's updates
}

type phase int

const (
	unsent   phase = iota // no prompt is outstanding: before it, or while logging in
	running               // the agent has the prompt
	settling              // answered, and open to late text
	finished
)

// Prompt starts a turn and returns without waiting for the agent. When ctx
// ends, the turn is cancelled. While the session has another turn, Prompt
// fails with [ErrBusy]: agents differ too much in how they treat a second prompt.
func (s *Session) Prompt(ctx context.Context, prompt ...acp.ContentBlock) (*Turn, error) {
	return s.prompt(ctx, prompt, false)
}

// Run starts a turn and waits for its result, as Prompt and Wait do.
func (s *Session) Run(ctx context.Context, prompt ...acp.ContentBlock) (Result, error) {
	waiter := s.hook.Arrive()
	t, err := s.prompt(ctx, prompt, true)
	if err != nil {
		return Result{}, err
	}
	return t.wait(context.Background(), waiter)
}

func (s *Session) prompt(ctx context.Context, prompt []acp.ContentBlock, unwatched bool) (*Turn, error) {
	t := &Turn{session: s, ctx: ctx, done: make(chan struct{}), unwatched: unwatched}
	t.arrived.L = &s.mu
	err := checkPrompt(prompt, s.agent.Capabilities())
	if err == nil {
		err = t.begin(s.sequence.copyContent(prompt))
	}
	if err != nil {
		return nil, promptError(err)
	}
	sent := false
	defer func() {
		if !sent { // the Meta hook panicked
			t.send(nil, errors.New("a hook panicked"))
		}
	}()
	meta := s.agent.meta(ctx, MetaRequest{Method: acp.MethodSessionPrompt, Turn: t}, nil)
	params, err := acp.Marshal(&acp.PromptRequest{SessionID: s.id, Prompt: prompt, Meta: meta})
	if err == nil {
		_, params, err = s.agent.agreed.Load().Request(acp.MethodSessionPrompt, params)
	}
	sent = true
	if t.send(params, err); err != nil {
		return nil, promptError(err)
	}
	return t, nil
}

func promptError(err error) error { return fmt.Errorf("%s: %w", acp.MethodSessionPrompt, err) }

// begin takes the session for the turn. The prompt is for watchers.
func (t *Turn) begin(prompt []acp.ContentBlock) error {
	s := t.session
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil:
		return s.err
	case t.ctx.Err() != nil:
		return contextError(t.ctx)
	case s.turn != nil:
		return ErrBusy
	case len(s.movedServers) > 0:
		return s.movedServerError()
	}
	s.flushHalves()
	s.turn, s.cancelled, s.declineUntil = t, false, time.Time{}
	t.began, t.logins = time.Now(), s.agent.auth.logins.Load()
	s.heard, t.lostBefore = t.began, s.agent.lostUpdates.Load()
	t.work = s.agent.beginWork()
	t.checkTimeouts(t.began)
	if t.ctx.Done() != nil {
		t.unwatch = context.AfterFunc(t.ctx, func() { t.cancel(contextError(t.ctx)) })
	}
	s.sequence.turnStarted(prompt)
	s.agent.emit(Event{Kind: EventTurnStart, Session: s, Turn: t})
	return nil
}

// send sends the prompt, or ends the turn if err is not nil. It does nothing if
// the turn has been cancelled meanwhile.
func (t *Turn) send(params []byte, err error) {
	s := t.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.phase != unsent {
		return
	}
	if t.call == nil && s.agent.opts.AuthMethod != "" {
		t.params = params
	}
	if err == nil {
		t.call, err = s.agent.rpc.Go(acp.MethodSessionPrompt, params, t.answered)
	}
	if err != nil {
		t.finish(err)
		return
	}
	t.phase, t.prompted = running, false
	s.touch()
}

// answered runs on the reader, so the turn holds exactly the updates that came
// before its end. It also runs when the answer is found to be lost.
func (t *Turn) answered(result []byte, err error) {
	s := t.session
	var end dialect.End
	if err == nil {
		end, err = s.dialect.Prompted(result)
		err = undecodable(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.phase != running {
		return
	}
	if t.prompted = true; err == nil {
		t.params = nil // the agent has the prompt, and must not be given it twice
	}
	if end.Later {
		t.awaitIdle()
		s.touch()
	} else {
		t.ended(end, err)
	}
}

// ended takes the agent's word that it has stopped, which a steer may yet undo.
func (t *Turn) ended(end dialect.End, err error) {
	if end.Failure != nil {
		err = t.session.agent.decodeError(end.Failure)
		if !t.cancelled.IsZero() { // the error is only its answer to that
			end.StopReason = acp.StopCancelled
		}
	}
	t.result.StopReason, t.result.Usage, t.result.Meta = end.StopReason, sumUsage(t.result.Usage, end.Usage), end.Meta
	if err = both(t.steering.earlier, err); t.steering.unanswered > 0 {
		t.afterSteers(err)
	} else {
		t.conclude(err)
	}
}

// conclude acts on the prompt's answer, whose error is err.
func (t *Turn) conclude(err error) {
	s, a := t.session, t.session.agent
	switch {
	case !t.cancelled.IsZero():
		s.declineUntil = time.Now().Add(a.opts.CancelGrace)
		t.finish(nil) // many agents answer a cancellation with an error
	case errors.Is(err, acp.ErrAuthRequired) && t.params != nil:
		params := t.params
		t.phase, t.params, t.steering.earlier = unsent, nil, nil
		go t.retry(params)
	case errors.Is(err, acp.ErrAuthRequired):
		t.finish(a.authError(err))
	case err != nil || s.cfg.Settle <= 0:
		t.finish(a.blameKill(err))
	default:
		t.phase = settling
		s.touch()
		t.checkTimeouts(s.heard)
	}
}

func (t *Turn) retry(params []byte) {
	ctx, cancel := context.WithCancel(t.ctx)
	go func() {
		<-t.done
		cancel()
	}()
	t.send(params, t.session.agent.login(ctx, t.logins))
}

// finish ends the turn. The reason for cancelling it, if any, stays the first
// part of its error, whatever went wrong afterwards.
func (t *Turn) finish(err error) {
	s, a := t.session, t.session.agent
	if t.phase == running {
		a.rpc.Abandon(t.call)
	}
	if t.timer != nil {
		t.timer.Stop()
	}
	if t.unwatch != nil {
		t.unwatch()
	}
	if err = both(t.cause, err); err != nil {
		t.err = promptError(err)
		s.cancelRequests(endsWithTurn)
	}
	s.flushHalves()
	if s.host != nil {
		s.tools.ReadTerminals(s.hostedOutput, a.opts.MaxQueueBytes)
	}
	t.summarize()
	s.sequence.turnEnded(t.result, t.err)
	a.endWork(t.work)
	t.phase, t.params, t.call, s.turn = finished, nil, nil, nil
	if !t.failed {
		t.caughtUp = s.hook.CaughtUp()
	}
	if a.observed() {
		a.emit(Event{Kind: EventTurnEnd, Session: s, Turn: t, Duration: time.Since(t.began), Result: new(t.result), Err: t.err})
	}
	close(t.done)
	t.arrived.Broadcast()
}

// progress notes that the agent is working on the prompt. t may be nil.
func (t *Turn) progress() {
	if t != nil && t.call != nil {
		t.call.Progress()
	}
}

// enqueue reports false if the update has nowhere to go.
func (t *Turn) enqueue(u acp.Update, size int) bool {
	if !t.unwatched && !t.updates.Fits(size, t.session.agent.opts.MaxQueueBytes) {
		if t.ranging > 0 || t.waiting == 0 && t.session.sequence == nil {
			return false
		}
		t.unwatched, t.updates = true, queue.Queue[acp.Update]{}
	}
	if !t.unwatched {
		t.updates.Push(u, size)
		if t.updates.Urgent(t.session.agent.opts.MaxQueueBytes) {
			t.arrived.Signal()
		}
	}
	return true
}

// Updates yields the turn's updates in wire order, and ends with the turn.
// Each is yielded once: a second loop goes on where the first broke off.
// Breaking off does not cancel the turn.
//
// Loops that run at once split the updates between them, with a
// [WarningUpdatesSplit]. To give every update to each, use [Session.Watch].
//
// Updates wait for the loop, even after the turn is over. If more than
// [Options.MaxQueueBytes] are waiting, the session fails with [ErrOverflow]. The
// updates are dropped instead if no loop is running, and Wait has been called or
// the session has [SessionConfig.WatchBytes]. A later loop then gets none, with the
// same warning. Subagents' updates are not yielded; [SessionConfig.OnUpdate] has them.
func (t *Turn) Updates() iter.Seq[acp.Update] {
	return func(yield func(acp.Update) bool) {
		loops := t.count(&t.ranging, +1)
		defer t.count(&t.ranging, -1)
		const advice = "Session.Watch gives every update to each loop"
		if t.dropsUpdates() {
			t.session.agent.warn(t.session, WarningUpdatesSplit, "a loop over Turn.Updates began too late, and gets none of them", advice)
		} else if loops > 1 {
			t.session.agent.warn(t.session, WarningUpdatesSplit, "several loops over Turn.Updates each get only some of them", advice)
		}
		for {
			if u := t.next(); u == nil || !yield(u) {
				return
			}
		}
	}
}

func (t *Turn) dropsUpdates() bool {
	t.session.mu.Lock()
	defer t.session.mu.Unlock()
	return t.unwatched
}

func (t *Turn) count(n *int, change int) int {
	t.session.mu.Lock()
	defer t.session.mu.Unlock()
	*n += change
	return *n
}

func (t *Turn) next() acp.Update {
	t.session.mu.Lock()
	defer t.session.mu.Unlock()
	for t.updates.Len() == 0 {
		if t.phase == finished {
			t.updates = queue.Queue[acp.Update]{}
			return nil
		}
		t.arrived.Wait()
	}
	return t.updates.Pop()
}

// Done is closed when the turn has ended and the session is free again.
func (t *Turn) Done() <-chan struct{} { return t.done }

// Session returns the session that the turn belongs to.
func (t *Turn) Session() *Session { return t.session }
