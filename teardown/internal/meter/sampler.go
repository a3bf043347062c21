package meter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

const never = time.Duration(math.MaxInt64)

// Sampler watches all the trees on one kernel.
type Sampler struct {
	kernel proc.Kernel
	gauge  proc.Gauge
	epoch  time.Time
	hung   proc.HungReads

	// passing is held for a whole pass, and guards the census's state.
	passing    sync.Mutex
	strangers  map[proc.Entry]stranger
	lastCensus time.Time

	mu     sync.Mutex
	trees  map[*Tree]struct{}
	newest uint64 // the earliest birth among the trees added since the last census
	timer  *time.Timer
	wakeAt time.Duration // since epoch
}

// New returns a Sampler, which does nothing until it has a tree.
func New(k proc.Kernel, g proc.Gauge) *Sampler {
	return &Sampler{kernel: k, gauge: g, epoch: time.Now(), trees: map[*Tree]struct{}{}, newest: math.MaxUint64, wakeAt: never}
}

// Check returns an error if this system does not let processes be sampled.
func (s *Sampler) Check() error {
	if _, _, err := s.kernel.List(); err != nil {
		return err
	}
	usage, err := s.gauge.Usage(os.Getpid())
	if err == nil && usage.Memory == 0 {
		return fmt.Errorf("the kernel does not tell a process's memory: %w", errors.ErrUnsupported)
	}
	return err
}

// Watch returns the record of a tree, which is sampled once it has been started.
func (s *Sampler) Watch(cfg Config) *Tree {
	t := &Tree{Config: cfg, sampler: s, pace: fastestPace}
	if cfg.Host == nil {
		t.mu = new(sync.Mutex)
	} else {
		t.mu = cfg.Host.mu
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if cfg.Keeper.PID != 0 {
		t.add(cfg.Keeper, proc.Usage{})
	}
	t.add(cfg.Leader, proc.Usage{Info: proc.Info{Parent: cfg.Keeper.PID}})
	return t
}

// Start begins the sampling, and the calls of the Owner.
func (t *Tree) Start() {
	s := t.sampler
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Host != nil {
		t.Host.guests = append(t.Host.guests, t)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trees[t], s.newest = struct{}{}, min(s.newest, t.Leader.Start)
	due := s.after(fastestPace)
	t.due.Store(int64(due))
	s.wake(due)
}

// Rouse says that the tree is about to work, and so is not to be sampled at an
// idle tree's pace.
func (t *Tree) Rouse() {
	s := t.sampler
	if due := s.after(usualPace); int64(due) < t.due.Load() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if _, watched := s.trees[t]; watched {
			t.due.Store(int64(due))
			s.wake(due)
		}
	}
}

func (s *Sampler) forget(t *Tree) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.trees, t); len(s.trees) == 0 && s.timer != nil {
		s.timer.Stop()
		s.wakeAt = never
	}
}

// after returns the next multiple of pace.
func (s *Sampler) after(pace time.Duration) time.Duration {
	return time.Since(s.epoch).Truncate(pace) + pace
}

// wake has a pass run no later than at. The caller holds mu.
func (s *Sampler) wake(at time.Duration) {
	if at >= s.wakeAt {
		return
	}
	s.wakeAt = at
	if wait := at - time.Since(s.epoch); s.timer == nil {
		s.timer = time.AfterFunc(wait, s.pass)
	} else {
		s.timer.Reset(wait)
	}
}

func (s *Sampler) watched() []*Tree {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.AppendSeq(make([]*Tree, 0, len(s.trees)), maps.Keys(s.trees))
}

// pass samples the trees that are due. wakeAt stays in the past until its end,
// so no second pass is begun meanwhile.
func (s *Sampler) pass() {
	s.passing.Lock()
	defer s.passing.Unlock()
	now, due := time.Since(s.epoch), s.watched()
	trees := len(due)
	due = slices.DeleteFunc(due, func(t *Tree) bool { return time.Duration(t.due.Load()) > now })
	failures := s.sample(due, false)
	for _, t := range due {
		ran := t.check(failures[t])
		t.pace = nextPace(t.pace, t.Limits, t.used, ran, trees)
		t.due.Store(int64(s.after(t.pace)))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	next := never
	for t := range s.trees {
		next = min(next, time.Duration(t.due.Load()))
	}
	s.wakeAt = never
	s.wake(next)
}

// sampleNow brings the members of t and its guests up to date.
func (s *Sampler) sampleNow(t *Tree) error {
	s.passing.Lock()
	defer s.passing.Unlock()
	return s.sample([]*Tree{t}, true)[t]
}

// sample reads the members of the trees and their guests, and looks for new
// ones. It returns why a tree could not be read.
func (s *Sampler) sample(trees []*Tree, thorough bool) map[*Tree]error {
	failures := map[*Tree]error{}
	var searching []*Tree
	for _, t := range trees {
		for _, tree := range t.lockedFamily() {
			err := tree.refresh(thorough)
			tree.mu.Lock()
			search := !tree.stopped && (thorough || tree.censuses > 0)
			tree.mu.Unlock()
			if search && tree.Container != nil {
				err = cmp.Or(err, tree.askContainer())
			} else if search {
				searching = append(searching, t)
			}
			if err != nil {
				failures[t] = err
			}
		}
	}
	if len(searching) > 0 && (thorough || time.Since(s.lastCensus) >= censusPace-fastestPace) {
		if err := s.census(); err != nil {
			for _, t := range searching {
				failures[t] = err
			}
		}
	}
	for t, err := range failures {
		t.mu.Lock()
		t.problem = cmp.Or(t.problem, err)
		t.mu.Unlock()
	}
	return failures
}

// hangTimeout is how long a read of one process may take.
const hangTimeout = 2 * time.Second
