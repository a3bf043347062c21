package teardown

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/meter"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/scan"
)

// Member is a live process of a tree. It also holds the process's identity, so
// [Process.End] never mistakes a later process with the same PID for it.
type Member struct {
	PID int `json:"pid"`
	// Parent is the parent's PID. An orphan's is that of whoever adopted it.
	Parent int `json:"parent"`
	// Name is the kernel's short name for it, and Command its arguments, which are
	// nil if they cannot be read. The process chooses both: they may hold any bytes.
	Name    string    `json:"name"`
	Command []string  `json:"command,omitempty"`
	Started time.Time `json:"started"`
	// MemoryBytes is counted as for [Limits], with shared pages divided among
	// their users.
	MemoryBytes int64 `json:"memoryBytes"`
	// CPUSeconds is its own user and system time.
	CPUSeconds float64 `json:"cpuSeconds"`
	// Ports are the TCP ports on which it listens. There are none on macOS, or
	// for a process whose descriptors the host may not read.
	Ports []int `json:"ports,omitempty"`

	id proc.Identity
}

// Members lists the running processes of the tree, and of the trees that were
// started [Command.Within] it, oldest first. The leader is one, and a keeper is
// not. It misses what a sweep would miss. An error may come with members.
func (p *Process) Members() ([]Member, error) {
	live, err := p.account.meter.Processes()
	if err != nil {
		err = fmt.Errorf("list the processes of %d: %w", p.pid, err)
	}
	return p.account.sys.describe(live), err
}

func (s *system) describe(live []meter.Process) (members []Member) {
	pids := make([]int, len(live))
	for i, l := range live {
		pids[i] = l.ID.PID
	}
	ports := proc.ListeningPorts(pids)
	for _, l := range live {
		m := Member{
			PID: l.ID.PID, Parent: l.Parent, Name: l.Name, Command: proc.CommandLine(l.ID.PID), Started: proc.StartTime(l.ID),
			MemoryBytes: l.Memory, CPUSeconds: l.CPU.Seconds(), Ports: slices.Compact(slices.Sorted(slices.Values(ports[l.ID.PID]))), id: l.ID,
		}
		// If it has exited, what was just read by its PID may be a stranger's.
		if now, err := s.LookFor(l.ID); err != nil || now == scan.Present {
			members = append(members, m)
		}
	}
	return members
}

// End ends the chosen members and their descendants, and leaves the rest of the
// tree running. It sends each TERM, waits up to TermGrace, and sends KILL. When ctx
// ends, KILL comes at once. It returns the processes that it ended.
//
// The members must come from this tree's [Process.Members]. One that has exited
// since is skipped. The leader cannot be chosen: use [Process.Stop]. An error that
// matches [ErrStillRunning] says that something could not be ended.
//
// End waits for OnSignal and OnLimit, so they must not call it.
func (p *Process) End(ctx context.Context, members ...Member) ([]Survivor, error) {
	ended, err := p.account.end(ctx, members)
	if err != nil {
		err = fmt.Errorf("end processes of %d: %w", p.pid, err)
	}
	return ended, err
}

// evidenceChosen tells the ladder that the chosen processes are gone. No report shows it.
const evidenceChosen Evidence = "chosen"

func (a *account) end(ctx context.Context, members []Member) ([]Survivor, error) {
	ids := make([]proc.Identity, len(members))
	for i, m := range members {
		if ids[i] = m.id; m.id.PID == 0 || m.id.PID != m.PID {
			return nil, fmt.Errorf("pid %d does not come from a list of members, and a bare number may be anyone's", m.PID)
		} else if m.id == a.meter.Leader {
			return nil, fmt.Errorf("pid %d is the leader, which ends only with the whole tree", m.PID)
		}
	}
	chosen, others, err := a.meter.Select(ids)
	if err != nil {
		return nil, err
	}
	defer chosen.Close()
	for _, id := range others {
		if now, err := a.sys.LookFor(id); err != nil {
			return nil, err
		} else if now == scan.Present {
			return nil, fmt.Errorf("pid %d is not in this tree", id.PID)
		}
	}
	t := &tree{sys: a.sys, opts: *a.opts, container: chosen, proof: evidenceChosen, notifier: &a.notifier}
	t.opts.KeepSurvivors, t.report.PID = false, a.process.pid
	report := t.end(ctx.Done())
	return report.Swept, report.err()
}

// Mark is a place in the order in which processes are born.
type Mark struct{ moment proc.Moment }

// Mark returns the present place. Take one before giving the tree work, to tell
// later which members that work started. It also ends the slow sampling of a tree
// that was idle.
func (p *Process) Mark() Mark {
	p.account.meter.Rouse()
	return Mark{proc.Now()}
}

// Precedes reports whether m was born after the Mark was taken.
func (k Mark) Precedes(m Member) bool { return k.moment.Precedes(m.id) }
