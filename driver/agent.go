package driver

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/rpc"
	"github.com/acpdrive/acpdrive/internal/transcript"
	"github.com/acpdrive/acpdrive/teardown"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// An Agent is a connection to one agent, and the process behind it if [Start]
// made one. It must be closed.
type Agent struct {
	opts     Options
	log      *slog.Logger
	cmd      *Command       // nil for Connect
	proc     *stdio.Process // likewise
	conn     Conn
	rpc      *rpc.Conn
	record   *transcript.Writer
	hello    atomic.Pointer[acp.InitializeResponse]
	secrets  secrets
	auth     authState
	hooks    hookQueue[func()] // OnEvent and OnNotification
	visits   visits
	asked    looseRequests
	silenced bool          // EventExit has been delivered; the hooks' own
	bulky    chan struct{} // a token for each large answer being built or written
	skipped  atomic.Int64  // pieces of the agent's output
	dropped  atomic.Int64  // calls of hooks
	unwoken  *Session      // has updates that its consumers have not been told of; the reader's own

	closing  sync.Once
	patience context.Context // ends when teardown is to stop waiting
	hurry    context.CancelFunc
	done     chan struct{}
	report   teardown.Report // set before done is closed
	closeErr error           // likewise

	// mu is taken before any Session's.
	mu       sync.Mutex
	err      error
	sessions map[acp.SessionID]*Session // by their own ids and their subagents'
	early    earlyUpdates
	departed []acp.SessionID // the last few that were closed
}

// A Conn carries messages to and from an agent that [Start] did not run.
// [stdio.NewStream] makes one from any reader and writer.
type Conn interface {
	// ReadMessage returns the next JSON-RPC message, which need only stay
	// valid until the next call, or io.EOF. It is called by one goroutine.
	ReadMessage() ([]byte, error)
	// WriteMessage sends one message, and returns if ctx ends. It is called
	// by one goroutine at a time.
	WriteMessage(ctx context.Context, msg []byte) error
	// Shutdown ends the connection and a blocked ReadMessage. It is called
	// once; when ctx ends, it should stop being gentle.
	Shutdown(ctx context.Context) error
}

// Start runs an agent in a process group of its own and shakes hands with it.
// The context bounds the start only. If Start fails, nothing is left running.
func Start(ctx context.Context, cmd Command, opts *Options) (*Agent, error) {
	a, err := newAgent(ctx, opts)
	if err == nil {
		if err := a.spawn(cmd); err != nil {
			return nil, err // it names the command already
		}
		err = a.handshake(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("start agent %q: %w", cmd.Path, err)
	}
	return a, nil
}

// Connect shakes hands with an agent that is reached through conn, and owns
// conn from then on: if Connect fails, conn has been shut down.
func Connect(ctx context.Context, conn Conn, opts *Options) (*Agent, error) {
	a, err := newAgent(ctx, opts)
	if err != nil {
		err = both(err, conn.Shutdown(ctx))
	} else {
		a.attach(conn)
		err = a.handshake(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to agent: %w", err)
	}
	return a, nil
}

func newAgent(ctx context.Context, opts *Options) (a *Agent, err error) {
	if ctx.Err() != nil {
		return nil, contextError(ctx)
	}
	a = &Agent{opts: opts.withDefaults(), done: make(chan struct{}), sessions: map[acp.SessionID]*Session{}}
	a.log = a.opts.Logger
	a.hello.Store(&acp.InitializeResponse{})
	a.patience, a.hurry = context.WithCancel(context.Background())
	a.auth.turn = make(chan struct{}, 1)
	a.bulky = make(chan struct{}, maxBulky)
	a.hooks.init(a.opts.MaxQueueBytes, func(hook func()) { hook() }, func(_ func(), err error) { a.logPanic(err) })
	if a.opts.Record != "" {
		a.record, err = transcript.Create(a.opts.Record)
	}
	return a, err
}

func (a *Agent) spawn(cmd Command) (err error) {
	env := cmd.Env.Environ()
	a.learn(append(transcript.ArgumentPairs(cmd.Args), env...))
	stop := a.opts.Teardown
	stop.OnSignal = a.emitSignal
	if a.observed() {
		// An agent that exits at once is swept at once. Events wait until the
		// Agent is whole, and the spawn is the first of them.
		whole := make(chan struct{})
		defer close(whole)
		a.enqueue(0, func() { <-whole })
		a.emit(Event{Kind: EventSpawn})
	}
	a.proc, err = stdio.Start(
		teardown.Command{Path: cmd.Path, Args: cmd.Args, Dir: cmd.Dir, Env: env, SysProcAttr: cmd.SysProcAttr},
		&stop, &stdio.Options{MaxMessageBytes: a.opts.MaxMessageBytes, Stderr: a.opts.Stderr})
	if err != nil {
		return both(err, a.closeRecord())
	}
	a.cmd = &cmd
	if a.log != silent {
		a.log = a.log.With("agent", a.PID())
	}
	a.attach(a.proc)
	return nil
}

// attach starts reading conn.
func (a *Agent) attach(conn Conn) {
	cfg := rpc.Config{
		Update:       a.routeUpdate,
		Pause:        a.wake,
		Request:      a.routeRequest,
		Notification: a.routeNotification,
		Refused:      a.redactReply,
		Skipped:      a.logSkipped,
		Explain:      a.explain,
		Failed:       a.fail,
		Logger:       a.log,
	}
	if a.record != nil {
		cfg.Tap = func(outbound bool, frame []byte) {
			if outbound {
				a.record.Record(transcript.Client, frame)
			} else {
				a.record.Record(transcript.Agent, frame)
			}
		}
	}
	a.conn, a.rpc = conn, rpc.New(conn, cfg)
	a.rpc.Start()
}

// PID returns the id of the agent's process, or 0 if it has none. Once the
// process has exited the number may be another's: never signal it.
func (a *Agent) PID() int {
	if a.proc == nil {
		return 0
	}
	return a.proc.Tree().PID()
}

// Stderr returns the end of the agent's standard error, at most 4 KiB, with
// the credentials that it was given redacted.
func (a *Agent) Stderr() string {
	if a.proc == nil {
		return ""
	}
	return a.redact(a.proc.Stderr())
}

// Err returns nil while the agent can be used. After that it returns the first
// reason why not: [ErrClosed], an [*ExitError], or the connection's failure.
func (a *Agent) Err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

// Done is closed when the agent has been torn down, because it was closed or
// because it failed.
func (a *Agent) Done() <-chan struct{} { return a.done }
