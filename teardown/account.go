package teardown

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/cgroup"
	"github.com/acpdrive/acpdrive/teardown/internal/meter"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// account is the host's record of what one tree uses. A keeper has none, so the
// methods that a keeper's code reaches accept a nil account.
type account struct {
	sys      *system
	opts     *Options
	limits   Limits
	host     *account // Command.Within's, or nil
	notifier signalNotifier
	hidden   bool // as hiddenFromLimits says

	group *cgroup.Group // if limits names a cgroup
	leaf  *cgroup.Leaf  // in group, or in a host's

	// These are set by watch.
	process *Process
	meter   *meter.Tree

	mu      sync.Mutex
	closed  bool // the report has been made
	counted bool // the kernel has counted all of this tree's CPU time
	missed  bool // it has not, for some tree within this one
	enforcement
}

const hiddenFromLimits = "/proc is mounted with hidepid, so without a cgroup the limits miss a non-dumpable process such as ssh-agent"

// openAccount checks that the limits can be enforced, and prepares spec for them.
func (s *system) openAccount(cmd Command, spec *proc.Spec, opts *Options) (*account, error) {
	a := &account{sys: s, opts: opts, limits: cmd.Limits}
	if err := a.limits.check(); err != nil {
		return nil, err
	}
	if cmd.Within != nil {
		if a.host = cmd.Within.account; isClosed(cmd.Within.done) {
			return nil, errors.New("the tree that it is to count towards has ended")
		}
	}
	if a.limits.MemoryBytes > 0 || a.limits.Processes > 0 {
		if err := s.sampler.Check(); err != nil {
			return nil, fmt.Errorf("limits cannot be enforced, since processes cannot be read: %w", err)
		}
		if a.hidden = a.limits.Cgroup == "" && proc.CheckVisibility() != nil; a.hidden {
			opts.Logger.Warn(hiddenFromLimits)
		}
	}
	var group *cgroup.Group
	for h := a; h != nil; h = h.host {
		group = cmp.Or(group, h.group)
		spec.MaxMemory, spec.MaxProcesses = cmp.Or(spec.MaxMemory, h.limits.MemoryBytes), cmp.Or(spec.MaxProcesses, h.limits.Processes)
	}
	var err error
	switch {
	case a.limits.Cgroup != "" && group != nil:
		return nil, errors.New("a tree cannot name a cgroup when it counts towards a tree that has one")
	case a.limits.Cgroup != "":
		if a.group, err = cgroup.Create(a.limits.Cgroup, a.limits.MemoryBytes, a.limits.tasks()); err != nil {
			return nil, fmt.Errorf("cgroup %q: %w", a.limits.Cgroup, err)
		}
		group = a.group
	}
	if group != nil {
		if a.leaf, err = group.NewLeaf(spec.Attr); err != nil {
			a.removeCgroup()
			return nil, fmt.Errorf("cgroup: %w", err)
		}
	}
	return a, nil
}

// started follows every openAccount, with the outcome of the start.
func (a *account) started(err error) error {
	if a.leaf == nil {
		return err
	}
	if a.leaf.Started(); err != nil && a.process == nil {
		a.removeCgroup()
		return fmt.Errorf("in its cgroup: %w", err)
	}
	return err
}

func (a *account) removeCgroup() {
	if a.leaf != nil {
		a.leaf.Remove()
	}
	if a.group != nil {
		a.group.Close()
	}
}

// signals returns the notifier that all who signal the tree share.
func (a *account) signals() *signalNotifier {
	if a == nil {
		return new(signalNotifier)
	}
	return &a.notifier
}

// watch begins to sample p, which must be ready to be stopped. cfg says how its
// members are found.
func (a *account) watch(p *Process, cfg meter.Config) {
	if a == nil {
		return
	}
	cfg.Owner, cfg.Limits = a, meter.Limits{Memory: a.limits.MemoryBytes, Processes: a.limits.Processes}
	if a.group != nil {
		cfg.Limits.Memory = 0 // the kernel enforces it
	}
	if a.leaf != nil {
		cfg.Container = a.leaf
	}
	if a.host != nil {
		cfg.Host = a.host.meter
	}
	p.account, a.process, a.meter = a, p, a.sys.sampler.Watch(cfg)
	a.meter.Start()
}

// beforeHangup returns hangup preceded by a sample, which may be the only one
// that a short-lived tree gets.
func (a *account) beforeHangup(hangup func()) func() {
	if hangup == nil {
		return nil
	}
	return func() {
		a.meter.Add(nil)
		hangup()
	}
}

// found samples the processes that a sweep is about to end.
func (a *account) found(members []proc.Member) {
	if a == nil || len(members) == 0 {
		return
	}
	ids := make([]proc.Identity, len(members))
	for i, m := range members {
		ids[i] = m.Identity()
	}
	a.meter.Add(ids)
}

// swept follows the ladder. It ends the sampling, and has the cgroup end what is
// left and vouch for the report.
func (a *account) swept(r *Report) {
	if a == nil {
		return
	}
	a.meter.Stop()
	if a.leaf == nil || a.opts.KeepSurvivors {
		return
	}
	left, _, _ := a.leaf.Members(func(int) bool { return false })
	err := a.leaf.Kill()
	empty := false
	if err == nil {
		empty, err = a.leaf.AwaitEmpty(a.opts.KillWait)
	}
	for _, m := range left {
		s := Survivor{PID: m.Identity().PID, Name: m.Name, Signal: string(proc.Kill), Problem: errorText(err)}
		r.Remaining = slices.DeleteFunc(r.Remaining, func(other Survivor) bool { return other.PID == s.PID })
		if err == nil {
			a.notifier.notify(a.opts, Signal{PID: s.PID, Name: s.Signal})
		}
		if m.Gone() {
			r.Swept = append(r.Swept, s)
		} else {
			r.Remaining = append(r.Remaining, s)
		}
		m.Close()
	}
	if empty {
		r.Remaining = slices.DeleteFunc(r.Remaining, func(s Survivor) bool { return s.PID == 0 })
	} else if len(r.Remaining) == 0 {
		r.Remaining = []Survivor{{Problem: cmp.Or(errorText(err), "the cgroup is not empty")}}
	}
	if r.Evidence = EvidenceNone; len(r.Remaining) == 0 {
		r.Evidence, r.Unverified = EvidenceCgroup, ""
	}
}

// close completes the report, after swept. reaped holds the kernel's figures for
// a leader that was our child. A keeper's figures are in the report already.
func (a *account) close(r *Report, reaped proc.Totals) {
	if a == nil {
		return
	}
	a.readCgroupEvents()
	whole := proc.Totals{CPU: time.Duration(r.Resources.CPUSeconds * float64(time.Second)), PeakMemory: r.Resources.PeakMemoryBytes}
	counted := whole.CPU > 0 && !r.Resources.Partial || r.Evidence == EvidenceJob && reaped.CPU > 0
	if a.leaf != nil {
		cpu := a.leaf.CPU()
		whole.CPU, counted = max(whole.CPU, cpu), counted || cpu > 0
	}
	a.meter.Close(reaped, whole)
	a.removeCgroup()

	a.mu.Lock()
	a.closed, a.counted = true, counted
	r.LimitKills = a.kills
	a.mu.Unlock()
	for h := a.host; h != nil && !counted; h = h.host {
		h.mu.Lock()
		h.missed = true
		h.mu.Unlock()
	}
	if r.Resources = a.resources(); a.hidden {
		r.Degraded = append(r.Degraded, hiddenFromLimits)
	}
	a.notifier.wait()
}

func (a *account) resources() Resources {
	totals, problem := a.meter.Totals()
	guests := len(a.meter.Guests())
	a.mu.Lock()
	defer a.mu.Unlock()
	return Resources{
		CPUSeconds: totals.CPU.Seconds(), PeakMemoryBytes: totals.PeakMemory,
		Partial: !a.counted || a.missed || guests > 0, Problem: errorText(problem),
	}
}

// Resources returns what the tree has used so far. After teardown it is the
// report's figure, plus what the trees within it have used since.
func (p *Process) Resources() Resources {
	if !isClosed(p.done) {
		_, _ = p.account.meter.Processes() // for its sample; a failure becomes the Problem
	}
	return p.account.resources()
}
