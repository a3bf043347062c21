package stubagent

import (
	"context"
	"errors"
	"maps"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	// errInterrupted stops steps after a cancel or the end of input. Their
	// request is answered as cancelled.
	errInterrupted = errors.New("interrupted")
	// errAbandoned stops steps whose request is to get no answer.
	errAbandoned = errors.New("abandoned")
)

// A script is one run of some steps. It belongs to one goroutine.
type script struct {
	*agent
	exchange      *exchange // the message that started it
	sessionID     string
	prompt        string // the text of the prompt, or of the steer being answered
	kept          map[string]jsontext.Value
	round         int
	position      int // in the client's messages, for Await
	tool          *openTool
	ignoresCancel bool // a cancel does not interrupt its steps
}

func (a *agent) newScript(e *exchange) *script {
	return &script{agent: a, exchange: e, sessionID: e.sessionID, prompt: e.params.text(), position: e.position, kept: map[string]jsontext.Value{}}
}

func (s *script) branch() *script {
	branch := *s
	branch.kept = maps.Clone(s.kept)
	return &branch
}

func (s *script) run(steps Steps) error {
	for _, step := range steps {
		if s.life.Err() != nil {
			return errAbandoned
		}
		if err := step.run(s); err != nil {
			return err
		}
	}
	return nil
}

// waitContext returns the context that interrupts a waiting step.
func (s *script) waitContext() context.Context {
	if s.ignoresCancel || s.scenario.IgnoreCancel || s.exchange.answered.Load() {
		return s.open
	}
	return s.exchange.ctx
}

// update sends a session update, and keeps a turn's for session/load.
func (s *script) update(update any) error {
	data := encode(update)
	if s.exchange.Method == methodPrompt || s.exchange.Method == methodSteer {
		s.remember(s.sessionID, data)
	}
	return s.write(s.frameOf(data))
}

func interruption(ctx context.Context) error {
	if ctx.Err() != nil {
		return errInterrupted
	}
	return nil
}

// until waits for an event. One that has happened counts even if ctx has ended.
func until[T any](ctx context.Context, event <-chan T) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
	}
	select {
	case <-event:
		return nil
	default:
		return errInterrupted
	}
}
