package batch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/tasklist"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// StderrLag is how long to wait, after a failed turn, for the agent's last
// lines. They come through another pipe than its answer.
const StderrLag = 50 * time.Millisecond

// startAttempts is how often an agent is asked for, with none starting
// meanwhile, before the batch gives up.
const startAttempts = 3

// A Config says how tasks are run.
type Config struct {
	// Pool has the agents. As many tasks run at once as it has slots.
	Pool *driver.Pool
	// Session is each task's session, but for its Dir.
	Session driver.SessionConfig
	// CheckDirs, if set, may fail a task before an agent is asked for.
	CheckDirs func(dirs ...string) error
	// OpenTimeout bounds the opening of a session. Zero means no bound.
	OpenTimeout time.Duration
	// Attachments follow each prompt.
	Attachments func(*driver.Agent) ([]acp.ContentBlock, error)
	// Configure, if set, is given each session before its prompt.
	Configure func(context.Context, *driver.Session) error
	// Audit, if set, is the log that is given the events of the pool's agents.
	Audit *audit.Log
	// OnResult, if set, is given each result once it is on disk, one at a time.
	OnResult func(Result)
}

// A run is one call of Run.
type run struct {
	Config
	journal *journal
	abort   context.CancelFunc // cancels the tasks under way

	mu       sync.Mutex
	pending  []tasklist.Task
	charged  map[*driver.Agent]float64 // the CPU seconds that are in results already
	prompted bool                      // some task has got as far as its prompt
	err      error                     // once set, no task is begun
}

// Run runs each pending task once, beginning them in order, and appends each
// result as it comes. When ctx ends, the tasks under way are cancelled and
// recorded so, and the rest get no result.
//
// A task's failure is in its result. The error is one that would be the fate of
// every task, and so ended the batch early: no agent starts, the agent wants a
// login, it does not offer what the sessions ask for, or results cannot be written.
func (b *Batch) Run(ctx context.Context, cfg Config) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	r := &run{Config: cfg, journal: b.journal, abort: abort, pending: b.Pending, charged: map[*driver.Agent]float64{}}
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
	if r.CheckDirs != nil {
		if err := r.CheckDirs(task.Dir); err != nil {
			r.record(newResult(task, began, driver.Result{}, err))
			return ctx.Err() == nil
		}
	}
	lease, err := r.acquire(ctx, task)
	if err != nil {
		if ctx.Err() == nil {
			r.halt(err)
			r.record(newResult(task, began, driver.Result{}, err))
		}
		return false
	}
	defer lease.Release()
	agent := lease.Agent()
	earlier := agent.Stderr() // of other tasks, or of the agent's start
	result := r.runTask(ctx, agent, task)
	if r.failsAll(result.Err) && !r.halt(result.Err) && result.SessionID == "" {
		return false // another task has shown the same failure, and this one never ran
	}
	if result.Status != StatusOK && result.Status != StatusCancelled || result.Status == StatusOK && result.Empty {
		time.Sleep(StderrLag)
		result.Stderr = strings.TrimSpace(strings.TrimPrefix(agent.Stderr(), earlier))
	}
	if path := agent.Transcript(); path != "" {
		result.Transcript, _ = filepath.Abs(path) // empty if the current directory is gone
	}
	r.record(result)
	return ctx.Err() == nil
}

// failsAll reports whether the other tasks would end with err too.
func (r *run) failsAll(err error) bool {
	// ACP's code for a missing login is also JSON-RPC's for any error of a server.
	if auth, ok := errors.AsType[*driver.AuthError](err); ok {
		return len(auth.Methods) > 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// What an agent offers may vary with the directory.
	return !r.prompted && (errors.Is(err, driver.ErrUnsupported) || errors.Is(err, driver.ErrNotApplied))
}

func (r *run) next() (task tasklist.Task, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ok = r.err == nil && len(r.pending) > 0; ok {
		task, r.pending = r.pending[0], r.pending[1:]
	}
	return task, ok
}

// acquire may try again, since a task that had no agent has not been run.
func (r *run) acquire(ctx context.Context, task tasklist.Task) (*driver.Lease, error) {
	session := r.Session
	session.Dir = task.Dir
	starts := r.Pool.Stats().Starts
	for attempt := 1; ; attempt++ {
		lease, err := r.Pool.AcquireFor(ctx, session)
		if now := r.Pool.Stats().Starts; now != starts {
			starts, attempt = now, 1
		}
		if err == nil || attempt == startAttempts || ctx.Err() != nil {
			return lease, err
		}
	}
}

func (r *run) runTask(ctx context.Context, agent *driver.Agent, task tasklist.Task) Result {
	began := time.Now()
	session, turn, err := r.prompt(ctx, agent, task)
	var outcome driver.Result
	if err == nil {
		outcome, err = turn.Wait()
	}
	result := newResult(task, began, outcome, err)
	result.Resources = r.charge(agent)
	if session != nil {
		result.SessionID = session.ID()
	}
	if turn != nil && r.Audit != nil {
		result.Findings = r.Audit.Take(turn)
		r.Audit.Forget(session)
	}
	return result
}

// charge returns what the agent has used, less the CPU time of its earlier tasks.
func (r *run) charge(agent *driver.Agent) teardown.Resources {
	used := agent.Resources()
	r.mu.Lock()
	defer r.mu.Unlock()
	used.CPUSeconds, r.charged[agent] = used.CPUSeconds-r.charged[agent], used.CPUSeconds
	maps.DeleteFunc(r.charged, func(other *driver.Agent, _ float64) bool { return other.Err() != nil })
	return used
}

// prompt opens the task's session and starts its turn.
func (r *run) prompt(ctx context.Context, agent *driver.Agent, task tasklist.Task) (*driver.Session, *driver.Turn, error) {
	prompt := []acp.ContentBlock{driver.Text(task.Prompt)}
	if r.Attachments != nil {
		more, err := r.Attachments(agent)
		if err != nil {
			return nil, nil, err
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
	if err == nil && r.Configure != nil {
		err = r.Configure(opening, session)
	}
	if err != nil {
		return nil, nil, err
	}
	r.mu.Lock()
	r.prompted = true
	r.mu.Unlock()
	turn, err := session.Prompt(ctx, prompt...)
	return session, turn, err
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

// halt keeps further tasks from beginning, and reports whether it is the first to.
func (r *run) halt(err error) (first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if first = r.err == nil; first {
		r.err = err
	}
	return first
}
