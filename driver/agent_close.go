package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/driver/internal/hooks"
	"github.com/acpdrive/acpdrive/teardown"
)

// drainWait bounds the wait for a Conn whose Shutdown does not end a read.
const drainWait = 2 * time.Second

// blockedHook is how long one call of OnEvent may take once Shutdown's context
// has ended. A hook that keeps up still sees EventExit.
const blockedHook = 250 * time.Millisecond

var errAgentClosed = fmt.Errorf("agent is %w", ErrClosed)

// Close ends the agent and all that it started: it cancels the turns, closes
// the sessions and the agent's input, and goes on to TERM and KILL as
// [Options.Teardown] says. It may be called more than once and concurrently.
//
// The error matches [teardown.ErrStillRunning] or [teardown.ErrUnverified] if a
// process of the agent's, or of a terminal that it ever had, may be left. It also
// says if the transcript could not be written. How the agent exited is no error.
func (a *Agent) Close() error {
	_, err := a.Shutdown(context.Background())
	return err
}

// Shutdown is Close with a report of what teardown did. When ctx ends, the
// remaining waits are skipped and the agent is killed; Shutdown returns only
// once that is done. It then waits only briefly for a blocked [Options.OnEvent].
//
// The report covers the agent's terminals too, those of closed sessions included:
// its Evidence is the weakest of all, and its Remaining and Unverified hold theirs.
// If the agent's process is not known to the driver, the report has an unknown
// exit status and no evidence.
func (a *Agent) Shutdown(ctx context.Context) (teardown.Report, error) {
	defer context.AfterFunc(ctx, a.forceNow)()
	a.fail(errAgentClosed)
	<-a.done
	if caughtUp := a.hooks.CaughtUp(); caughtUp != nil {
		grace, cancel := context.WithTimeout(context.Background(), a.opts.CancelGrace)
		defer cancel()
		a.hooks.Await(hooks.Waiter{}, caughtUp, hooks.Limits{Grace: blockedHook, Now: grace.Done(), GiveUp: func() bool { return ctx.Err() != nil }})
	}
	return *a.report, a.closeErr
}

// ShutdownAll shuts down the agents at once, so that together they take as
// long as the slowest. The reports are in the agents' order.
func ShutdownAll(ctx context.Context, agents ...*Agent) ([]teardown.Report, error) {
	reports, errs := make([]teardown.Report, len(agents)), make([]error, len(agents))
	var wg sync.WaitGroup
	for i, a := range agents {
		wg.Go(func() { reports[i], errs[i] = a.Shutdown(ctx) })
	}
	wg.Wait()
	return reports, errors.Join(errs...)
}

// fail makes the agent unusable, and begins its teardown if nothing has. It is
// called a second time if the connection fails during a Close.
func (a *Agent) fail(cause error) {
	a.mu.Lock()
	if a.err == nil {
		a.err = cause
	}
	cause = a.err
	sessions := a.sessions.All()
	a.mu.Unlock()
	for _, s := range sessions {
		s.refuse(cause)
		if a.rpc.Err() != nil {
			s.abort(cause)
		}
	}
	a.closing.Do(func() { go a.tearDown(cause, sessions) })
}

func (a *Agent) tearDown(cause error, sessions []*Session) {
	if a.rpc.Err() == nil {
		a.closeSessions(sessions)
		a.rpc.Fail(cause)
	}
	left := a.link.conn.Shutdown(a.force)
	select {
	case <-a.rpc.Drained():
	case <-time.After(drainWait):
	}
	for _, s := range sessions {
		s.retire()
		_ = s.host.Wait(a.force) // a.terminals has the error
	}
	report, known := a.link.report(a.force)
	left = errors.Join(left, a.doubtFarSide(&report), a.terminals.Err())
	a.closeErr = errors.Join(left, a.closeRecord())
	a.stderrLines.flush()
	a.reportRepeats(0)
	if a.report = new(a.terminals.Weaken(report)); known {
		a.emit(Event{Kind: EventSweep, Report: a.report, Err: left})
		a.emit(Event{Kind: EventExit, Report: a.report, Err: cause})
	} else {
		a.emit(Event{Kind: EventExit, Err: cause})
	}
	a.forceNow()
	close(a.done)
}

// closeSessions gives the agent one CancelGrace in which to end its cancelled turns
// and close its sessions.
func (a *Agent) closeSessions(sessions []*Session) {
	ctx, cancel := context.WithTimeout(a.force, a.opts.CancelGrace)
	defer cancel()
	for _, s := range sessions {
		s.awaitTurn(ctx)
	}
	var answers []<-chan error
	for _, s := range sessions {
		if s.claimClose() {
			answers = append(answers, a.requestClose(s.id))
		}
	}
	for _, answer := range answers {
		select {
		case <-answer:
		case <-a.rpc.Failed():
		case <-ctx.Done():
		}
	}
	_ = a.rpc.Flush(ctx)
}

// explain finds the cause behind an error of the connection.
func (a *Agent) explain(err error) error {
	if errors.Is(err, ErrMessageTooLarge) || errors.Is(err, ErrMessageTooDeep) {
		return err
	}
	if known := a.Err(); known != nil {
		return known
	}
	if status, ok := a.link.awaitExit(); ok {
		return both(a.link.tree().LimitErr(), &ExitError{Status: status, Stderr: a.Stderr()})
	}
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: it closed its output%s", ErrDisconnected, stderrSuffix(a.Stderr()))
	}
	return fmt.Errorf("%w: %w%s", ErrDisconnected, err, stderrSuffix(a.Stderr()))
}

func (a *Agent) closeRecord() error {
	if a.record == nil {
		return nil
	}
	return a.record.Close()
}
