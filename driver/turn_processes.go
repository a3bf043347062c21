package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/teardown"
)

// EndProcesses ends what the turn started, as [Agent.EndProcesses] does: a command
// that runs on after a cancellation, or a server that was left in the background.
// Call it once the turn has ended, or it ends the tools in use.
//
// It takes every process born between the turn's start and the agent's next turn
// or session. That includes any helper that the agent started for itself then.
//
// If the agent ran another turn or opened a session during this turn, nothing says
// whose a process is. EndProcesses then ends nothing, and fails with [ErrBusy].
func (t *Turn) EndProcesses(ctx context.Context) ([]teardown.Survivor, error) {
	a := t.session.agent
	members, err := a.Processes()
	if err != nil {
		return nil, err
	}
	a.work.mu.Lock()
	w := *t.work
	a.work.mu.Unlock()
	if w.overlapped {
		return nil, fmt.Errorf("end the turn's processes: %w with other work in the same agent: choose among Agent.Processes", ErrBusy)
	}
	members = slices.DeleteFunc(members, func(m teardown.Member) bool {
		return m.PID == a.PID() || !w.from.Precedes(m) || w.followed && w.until.Precedes(m)
	})
	return a.EndProcesses(ctx, members...)
}

// A workLog places an agent's turns, and the openings of its sessions, among the
// births of its processes. Its mu is taken last of all.
type workLog struct {
	mu      sync.Mutex
	running int
	last    *work
}

// A work is one turn, or the opening of one session.
type work struct {
	from, until teardown.Mark
	followed    bool // another has begun, at until
	overlapped  bool // another ran at the same time
}

// beginWork must be followed by endWork.
func (a *Agent) beginWork() *work {
	tree := a.link.tree()
	if tree == nil {
		return nil
	}
	l := &a.work
	l.mu.Lock()
	defer l.mu.Unlock()
	w := &work{from: tree.Mark(), overlapped: l.running > 0}
	if l.last != nil {
		l.last.until, l.last.followed = w.from, true
		l.last.overlapped = l.last.overlapped || w.overlapped
	}
	l.running, l.last = l.running+1, w
	return w
}

func (a *Agent) endWork(w *work) {
	if w != nil {
		a.work.mu.Lock()
		defer a.work.mu.Unlock()
		a.work.running--
	}
}

// A datedKill is a kill for a limit, with its time.
type datedKill struct {
	teardown.LimitKill
	at time.Time
}

// blameKill adds the likely cause to the error with which the agent answered a
// prompt. An adapter outlives the agent behind it, and answers with an error at once.
func (a *Agent) blameKill(err error) error {
	const window = 2 * time.Second
	if kill := a.lastKill.Load(); kill != nil && time.Since(kill.at) < window {
		if _, answered := errors.AsType[*acp.Error](err); answered {
			return both(&teardown.LimitError{Kill: kill.LimitKill}, err)
		}
	}
	return err
}
