package batch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// startAttempts is how often an agent is asked for, with none starting
// meanwhile, before the batch gives up.
const startAttempts = 3

// A Config says how tasks are run.
type Config struct {
	// Pool has the agents. As many tasks run at once as it has slots.
	Pool *driver.Pool
	// Session is each task's session, but for its Dir.
	Session driver.SessionConfig
	// OpenTimeout bounds the opening of a session. Zero means no bound.
	OpenTimeout time.Duration
	// Attachments follow each prompt.
	Attachments func(*driver.Agent) ([]acp.ContentBlock, error)
	// OnResult, if set, is given each result once it is on disk, one at a time.
	OnResult func(Result)
}

// A run is one call of Run.
type run struct {
	Config
	journal *journal
	abort   context.CancelFunc // cancels the tasks under way

	mu      sync.Mutex
	pending []Task
	err     error // once set, no task is begun
}

// Run runs each pending task once, beginning them in order, and appends each
// result as it comes. When ctx ends, the tasks under way are cancelled and
// recorded so, and the rest get no result.
//
// A task's failure is in its result. The error is one that would be the fate of
// every task, and so ended the batch early: no agent starts, the agent wants
// authentication, or results cannot be written.
func (b *Batch) Run(ctx context.Context, cfg Config) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	r := &run{Config: cfg, journal: b.journal, abort: abort, pending: b.Pending}
	b.Pending = nil
	var workers sync.WaitGroup
	for range min(cfg.Pool.Stats().Size, len(r.pending)) {
		workers.Go(func() {
			for r.step(ctx) {
			}
		})
	}
	workers.Wait()
	return r.err
}

// step runs the next task, and reports whether to go on.
func (r *run) step(ctx context.Context) bool {
	task, ok := r.next()
	if !ok {
		return false
	}
	began := time.Now()
	lease, err := r.acquire(ctx)
	if err != nil {
		if ctx.Err() == nil {
			r.halt(err)
			r.record(newResult(task, began, driver.Result{}, err))
		}
		return false
	}
	defer lease.Release()
	began = time.Now()
	id, turn, err := r.converse(ctx, lease.Agent(), task)
	if errors.Is(err, acp.ErrAuthRequired) {
		r.halt(err)
	}
	result := newResult(task, began, turn, err)
	result.SessionID = id
	r.record(result)
	return ctx.Err() == nil
}

func (r *run) next() (task Task, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ok = r.err == nil && len(r.pending) > 0; ok {
		task, r.pending = r.pending[0], r.pending[1:]
	}
	return task, ok
}

// acquire may try again, since a task that had no agent has not been run.
func (r *run) acquire(ctx context.Context) (*driver.Lease, error) {
	starts := r.Pool.Stats().Starts
	for attempt := 1; ; attempt++ {
		lease, err := r.Pool.Acquire(ctx)
		if now := r.Pool.Stats().Starts; now != starts {
			starts, attempt = now, 1
		}
		if err == nil || attempt == startAttempts || ctx.Err() != nil {
			return lease, err
		}
	}
}

func (r *run) converse(ctx context.Context, agent *driver.Agent, task Task) (id acp.SessionID, turn driver.Result, err error) {
	prompt := []acp.ContentBlock{driver.Text(task.Prompt)}
	if r.Attachments != nil {
		more, err := r.Attachments(agent)
		if err != nil {
			return "", turn, err
		}
		prompt = append(prompt, more...)
	}
	opening, cfg := ctx, r.Session
	if cfg.Dir = task.Dir; r.OpenTimeout > 0 {
		var cancel context.CancelFunc
		opening, cancel = context.WithTimeoutCause(ctx, r.OpenTimeout, &driver.TimeoutError{Kind: driver.TimeoutStart, After: r.OpenTimeout})
		defer cancel()
	}
	session, err := agent.NewSession(opening, cfg)
	if err != nil {
		return "", turn, err
	}
	turn, err = session.Run(ctx, prompt...)
	return session.ID(), turn, err
}

func (r *run) record(result Result) {
	if err := r.journal.append(result); err != nil {
		r.halt(fmt.Errorf("save the result of task %q: %w", result.ID, err))
		r.abort() // their work could not be kept either
	} else if r.OnResult != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.OnResult(result)
	}
}

func (r *run) halt(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = err
	}
}
