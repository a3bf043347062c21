package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/pool"
	"github.com/acpdrive/acpdrive/teardown"
)

var errPoolClosed = fmt.Errorf("pool is %w", ErrClosed)

// A Pool lends agents to tasks, first come first served, and never has more
// than [PoolConfig.Size] of them. It replaces agents that die or stop
// answering, and never runs a task a second time. Its methods are safe for
// concurrent use. It must be closed.
type Pool struct {
	pool *pool.Pool[poolAgent]
	open opener
	cfg  PoolConfig
}

// NewPool returns a pool of agents that are started from cmd. It begins to
// start the warm spares, and does not wait for them. The error says what is
// wrong with cfg: a command that cannot start is reported by [Pool.Acquire].
func NewPool(cmd Command, cfg PoolConfig) (*Pool, error) {
	if err := cfg.Options.checkRemote(&cmd); err != nil {
		return nil, fmt.Errorf("new pool: %w", err)
	}
	return newPool(cfg, func(ctx context.Context, opts *Options, dirs []string) (*Agent, error) {
		cmd := cmd
		if cfg.Confine != nil {
			cmd.Confine = cfg.Confine(dirs...)
		}
		return Start(ctx, cmd, opts)
	})
}

// NewDialPool is [NewPool] for agents that are not local processes: each is
// reached as by [Connect], through a connection that dial makes. Calls of dial
// run concurrently. Its context bounds the dialling only.
func NewDialPool(dial func(context.Context) (Conn, error), cfg PoolConfig) (*Pool, error) {
	if cfg.Confine != nil {
		return nil, fmt.Errorf("new pool: %w an agent that is reached through a connection", teardown.ErrCannotConfine)
	}
	return newPool(cfg, func(ctx context.Context, opts *Options, _ []string) (*Agent, error) {
		dialling := ctx
		if limit := opts.withDefaults().StartTimeout; limit > 0 {
			var cancel context.CancelFunc
			dialling, cancel = context.WithTimeoutCause(ctx, limit, &TimeoutError{Kind: TimeoutStart, After: limit})
			defer cancel()
		}
		conn, err := dial(dialling)
		if err != nil {
			return nil, fmt.Errorf("dial agent: %w", err)
		}
		return Connect(ctx, conn, opts)
	})
}

// An opener starts or dials an agent. dirs are its task's, if the pool confines tasks.
type opener func(ctx context.Context, opts *Options, dirs []string) (*Agent, error)

func newPool(cfg PoolConfig, open opener) (*Pool, error) {
	cfg, err := cfg.prepare()
	if err != nil {
		return nil, fmt.Errorf("new pool: %w", err)
	}
	p := &Pool{open: open, cfg: cfg}
	limits := pool.Config{Size: cfg.Size, Warm: cfg.Warm, MaxUses: cfg.MaxUses, MaxAge: cfg.MaxAge, MaxIdle: cfg.MaxIdle, Logger: p.cfg.Options.Logger}
	p.pool = pool.New(limits, p.starter(nil))
	return p, nil
}

func (p *Pool) starter(dirs []string) func(context.Context) (poolAgent, error) {
	return func(ctx context.Context) (poolAgent, error) {
		a, err := p.open(ctx, &p.cfg.Options, dirs)
		return poolAgent{a}, err
	}
}

// PoolStats describes a pool at one moment. Starting, Idle, Leased and Stopping
// are the slots in use, and add up to at most Size.
type PoolStats struct {
	Size int
	// Starting counts agents that are being started, or checked for reuse.
	Starting int
	Idle     int
	Leased   int
	// Stopping counts agents that are being torn down.
	Stopping int
	// Waiting counts callers that wait for an agent.
	Waiting int

	// Starts, FailedStarts and Leases count, over the pool's life, the agents
	// that shook hands, those that failed to, and the leases given.
	Starts, FailedStarts, Leases int64
	// StartErr is why the latest start failed, or nil if it succeeded.
	StartErr error
}

// Config returns the pool's configuration, with its defaults filled in.
func (p *Pool) Config() PoolConfig { return p.cfg }

// Stats returns what the pool is doing and has done.
func (p *Pool) Stats() PoolStats { return PoolStats(p.pool.Stats()) }

// Close is [Pool.Shutdown] with no deadline beyond those of [Options.Teardown].
func (p *Pool) Close() error { return p.Shutdown(context.Background()) }

// Shutdown ends every agent at once, leased or not, as [Agent.Shutdown] does:
// turns are cancelled, and they and the callers that wait get [ErrClosed]. To
// let tasks finish, wait for them first. When ctx ends, the agents that are
// left are killed; Shutdown returns only once that is done. It may be called
// more than once and concurrently, but not from dial or [Options.Meta], which
// it would wait for.
//
// The error joins those of [Agent.Close], over the pool's whole life.
func (p *Pool) Shutdown(ctx context.Context) error {
	return p.pool.Shutdown(ctx)
}

// A Lease is the sole use of one of a pool's agents. It holds its slot until
// Release or Discard, even if the agent dies. Only the first call of either
// counts, so Release can be deferred.
type Lease struct {
	lease *pool.Lease[poolAgent]
}

// Acquire waits its turn for an agent. It fails when ctx ends, with [ErrClosed]
// when the pool is closed, and with the error of [Start] when the agent that
// it waited for could not be started.
//
// After a failed start the pool pauses before the next, from 0.1 s up to 10 s.
// Once three attempts in a row have failed, each failure goes to every caller
// that waits.
func (p *Pool) Acquire(ctx context.Context) (*Lease, error) {
	if p.cfg.Confine != nil {
		return nil, errors.New("acquire agent: the pool confines each task to its directories: name them with AcquireFor or Run")
	}
	return p.acquire(ctx, nil)
}

// AcquireFor is [Pool.Acquire] for a task whose sessions work in cfg's Dir and
// AdditionalDirs. It opens no session. With [PoolConfig.Confine] the agent is
// confined to those directories, and a failed start fails this caller alone.
func (p *Pool) AcquireFor(ctx context.Context, cfg SessionConfig) (*Lease, error) {
	if p.cfg.Confine == nil {
		return p.acquire(ctx, nil)
	}
	dirs := cfg.dirs()
	for i, dir := range dirs {
		var err error
		if dirs[i], err = absolute(dir); err != nil {
			return nil, fmt.Errorf("acquire agent: %w", err)
		}
	}
	return p.acquire(ctx, p.starter(dirs))
}

func (p *Pool) acquire(ctx context.Context, start func(context.Context) (poolAgent, error)) (*Lease, error) {
	lease, err := p.pool.Acquire(ctx, start)
	switch {
	case err == nil:
		return &Lease{lease}, nil
	case errors.Is(err, pool.ErrClosed):
		err = errPoolClosed
	case errors.Is(err, pool.ErrGaveUp):
		err = contextError(ctx)
	}
	return nil, fmt.Errorf("acquire agent: %w", err)
}

// Agent returns the agent, which must not be used once the lease is over.
// Closing it is allowed, and is the way to wait until it is gone.
func (l *Lease) Agent() *Agent { return l.lease.Member().Agent }

// Release ends the lease, cancels its turns and closes its sessions, without
// waiting. The agent is then ended, unless all of these are true:
//   - [PoolConfig.MaxUses] allows another task;
//   - it has answered every call, including the cancelled ones;
//   - its terminals have left nothing running;
//   - it answers a ping.
func (l *Lease) Release() { l.lease.End(true) }

// Discard is Release for an agent that must serve no other task.
func (l *Lease) Discard() { l.lease.End(false) }

// Do acquires an agent, calls task with it once, and returns task's error. If that
// is nil, Do ends the task's terminals and waits for them, and its error matches
// [teardown.ErrStillRunning] or [teardown.ErrUnverified] if one may have left a
// process. It does not wait for the agent's own teardown: [Pool.Close] reports that.
//
// The agent is discarded after an error or a panic, and otherwise released.
func (p *Pool) Do(ctx context.Context, task func(context.Context, *Agent) error) error {
	lease, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	return lease.do(ctx, task)
}

func (l *Lease) do(ctx context.Context, task func(context.Context, *Agent) error) error {
	defer l.Discard()
	if err := task(ctx, l.Agent()); err != nil {
		return err
	}
	if err := l.lease.Member().endTerminals(ctx); err != nil {
		return err
	}
	l.Release()
	return nil
}

// Run runs one turn in a new session on one of the pool's agents, as [Pool.Do],
// [Agent.NewSession] and [Session.Run] do. The config's timeouts bound the
// turn; only ctx bounds the wait for an agent and for the session. The result is
// whole even if the error is a terminal's.
func (p *Pool) Run(ctx context.Context, cfg SessionConfig, prompt ...acp.ContentBlock) (result Result, err error) {
	lease, err := p.AcquireFor(ctx, cfg)
	if err != nil {
		return result, err
	}
	err = lease.do(ctx, func(ctx context.Context, a *Agent) error {
		s, err := a.NewSession(ctx, cfg)
		if err == nil {
			result, err = s.Run(ctx, prompt...)
		}
		return err
	})
	return result, err
}
