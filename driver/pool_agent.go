package driver

import (
	"context"
	"errors"
	"log/slog"

	"github.com/acpdrive/acpdrive/acp"
)

// methodPing is an extension that no agent has. ACP has no ping, but it has
// agents answer an unknown request with an error, which is proof of life.
const methodPing = "_acpdrive/ping"

// A poolAgent makes an Agent a [pool.Member].
type poolAgent struct {
	*Agent
}

func (a poolAgent) Logger() *slog.Logger { return a.log }

func (a poolAgent) Recall() {
	for _, s := range a.openSessions() {
		s.refuse(errSessionClosed)
	}
}

// endTerminals returns what the agent's terminals have left, those of closed
// sessions included. When ctx ends, they are killed.
func (a poolAgent) endTerminals(ctx context.Context) error {
	a.Recall()
	for _, s := range a.openSessions() {
		_ = s.host.Wait(ctx) // a.terminals has the error
	}
	return a.terminals.Err()
}

func (a poolAgent) Check(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(a.force, stop)()
	for _, s := range a.openSessions() {
		if err := s.Close(ctx); err != nil {
			return err
		}
	}
	if err := a.terminals.Err(); err != nil { // of a session that the task closed
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, a.opts.CancelGrace)
	defer cancel()
	err := a.callOnce(ctx, methodPing, &struct{}{}, nil)
	if _, answered := errors.AsType[*acp.Error](err); err != nil && !answered {
		return err
	}
	if a.rpc.Unanswered() > 0 {
		return errors.New("it has left a call unanswered, and may still be working on it")
	}
	return nil
}

func (a poolAgent) Stop(poolClosed bool) {
	if poolClosed {
		a.fail(errPoolClosed)
	} else {
		a.fail(errAgentClosed)
	}
}

func (a poolAgent) Wait(ctx context.Context) (died bool, err error) {
	select {
	case <-a.Done():
	case <-ctx.Done():
	}
	_, err = a.Shutdown(ctx)
	return !errors.Is(a.Err(), ErrClosed), err
}
