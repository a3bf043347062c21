package driver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/dialect"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// ErrNotSteered says that a turn did not take a message, usually because the
// turn had just ended. Wait for the turn, and send the message as a prompt.
var ErrNotSteered = errors.New("the turn did not take the message")

// steering is a turn's state for Steer. Session.mu guards it.
type steering struct {
	unanswered int
	// end is set while the turn's end waits for those answers. Otherwise the
	// agent could add a late message to the next turn.
	end     *time.Timer
	earlier error // with which the agent ended the turn, or an earlier round of it
}

// Steer adds a message to the running turn, and returns when the agent has
// answered. It needs [Capabilities.Steering].
//
// If the error is nil, the agent took the message, and its reply is part of this
// turn. Cancelling the turn also cancels that reply. If the error is
// [ErrNotSteered], no turn is working on the message. If ctx ends first, or the
// agent does not answer, it is unknown whether the agent took the message.
//
// In ACP v2 the message is a second prompt. The agent may answer it only when its
// running tool has ended.
//
// A turn that the agent has ended stays open until its steers are answered, for
// at most [Options.CancelGrace].
func (t *Turn) Steer(ctx context.Context, message ...acp.ContentBlock) error {
	answer, err := t.sendSteer(ctx, message)
	if err == nil {
		err = t.awaitSteer(ctx, answer)
	}
	if err != nil {
		return fmt.Errorf("steer: %w", err)
	}
	return nil
}

func (t *Turn) sendSteer(ctx context.Context, message []acp.ContentBlock) (<-chan error, error) {
	s, a := t.session, t.session.agent
	offers := a.Capabilities()
	if !offers.Steering {
		return nil, unsupported("steering")
	}
	if err := checkPrompt(message, offers); err != nil {
		return nil, err
	}
	wire := a.agreed.Load()
	method, meta := wire.Steer()
	params, err := acp.Marshal(&acp.PromptRequest{SessionID: s.id, Prompt: message, Meta: a.meta(ctx, MetaRequest{Method: ext.MethodSteer}, meta)})
	if err == nil {
		method, params, err = wire.Request(method, params)
	}
	if err != nil {
		return nil, err
	}
	message = s.sequence.copyContent(message) // from here on it is only for watchers
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil:
		return nil, s.err
	case ctx.Err() != nil:
		return nil, contextError(ctx)
	case t.phase != running || t.steering.end != nil || !t.cancelled.IsZero():
		return nil, fmt.Errorf("%w: it is not running", ErrNotSteered)
	}
	answer := make(chan error, 1)
	_, err = a.rpc.Go(method, params, func(result []byte, err error) {
		var outcome dialect.SteerOutcome
		if refusal, refused := err.(*acp.Error); err == nil || refused { //nolint:errorlint // A lost answer may wrap one.
			outcome = s.dialect.Steered(result, refusal)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if err == nil {
			err = t.steerAnswered(outcome, message)
		} else if outcome == dialect.SteerFailed {
			err = fmt.Errorf("%w: %w", ErrNotSteered, err)
		}
		answer <- err
		if t.steering.unanswered--; t.steering.unanswered == 0 && t.stopWaitingForSteers() {
			t.conclude(t.steering.earlier)
		}
	})
	if err == nil {
		t.steering.unanswered++
	}
	return answer, err
}

func (t *Turn) awaitSteer(ctx context.Context, answer <-chan error) error {
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
	case <-t.done:
	}
	switch {
	case len(answer) > 0:
		return <-answer
	case ctx.Err() != nil:
		return contextError(ctx)
	}
	return both(errors.New("the turn ended before the agent said whether it took the message"), t.session.Err())
}

// steerAnswered runs on the reader, even if the caller has stopped waiting.
func (t *Turn) steerAnswered(outcome dialect.SteerOutcome, message []acp.ContentBlock) error {
	s := t.session
	s.touch()
	if outcome == dialect.Continues {
		if outcome = dialect.Injected; t.phase != running {
			outcome = dialect.StartedNewTurn
		} else if t.stopWaitingForSteers() {
			t.params = nil
			t.awaitIdle()
		}
	}
	switch outcome {
	case dialect.Injected:
		s.sequence.steered(message)
		if t.phase != finished {
			t.steered()
		}
		return nil
	case dialect.PromptRequired, dialect.SteerFailed:
		return fmt.Errorf("%w: the agent answered %q", ErrNotSteered, outcome)
	case dialect.StartedNewTurn:
		if s.turn != t && s.turn != nil { // a cancellation would also hit that turn
			go s.agent.warn(s, WarningRefused, "the agent began a turn of its own with a late steer", "it runs beside the session's next turn")
			return fmt.Errorf("%w: the agent began a turn of its own", ErrProtocol)
		}
		s.cancelled, s.declineUntil = true, time.Now().Add(s.agent.opts.CancelGrace)
		s.sendCancel(s.id)
		s.cancelRequests(endsWithTurn)
		return fmt.Errorf("%w: the agent began a turn of its own, which was cancelled", ErrNotSteered)
	}
	return fmt.Errorf("%w: the answer has the unknown outcome %.100q", ErrProtocol, outcome)
}

// steered notes, in wire order, that the agent took a message.
func (t *Turn) steered() {
	if t.reply.id == "" { // otherwise the next id marks the place exactly
		t.reply.endMessage()
	}
}

// afterSteers concludes the turn once its steers are answered or CancelGrace has
// passed. err is the error of the prompt's answer.
func (t *Turn) afterSteers(err error) {
	s := t.session
	var timer *time.Timer
	timer = time.AfterFunc(s.agent.opts.CancelGrace, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if t.steering.end == timer && t.stopWaitingForSteers() {
			t.conclude(err)
		}
	})
	t.steering.end, t.steering.earlier = timer, err
}

// stopWaitingForSteers reports whether the turn was waiting for nothing else.
func (t *Turn) stopWaitingForSteers() bool {
	timer := t.steering.end
	if timer == nil {
		return false
	}
	timer.Stop()
	t.steering.end = nil
	return t.phase == running
}
