package driver

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/dialect"
	"github.com/acpdrive/acpdrive/driver/internal/hooks"
	"github.com/acpdrive/acpdrive/driver/internal/host"
	"github.com/acpdrive/acpdrive/driver/internal/leftover"
	"github.com/acpdrive/acpdrive/driver/internal/mounts"
	"github.com/acpdrive/acpdrive/driver/internal/routes"
	"github.com/acpdrive/acpdrive/driver/internal/updates"
	"github.com/acpdrive/acpdrive/internal/child"
	"github.com/acpdrive/acpdrive/internal/redact"
	"github.com/acpdrive/acpdrive/internal/rpc"
	"github.com/acpdrive/acpdrive/internal/transcript"
	"github.com/acpdrive/acpdrive/teardown"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// An Agent is a connection to one agent, and the process behind it if [Start]
// made one. It must be closed.
type Agent struct {
	opts        Options
	log         *slog.Logger
	link        link
	mounts      *mounts.Table // nil unless the agent is remote
	rpc         *rpc.Conn
	record      *transcript.Writer
	stderrLines *lineWriter                       // nil without OnOutput
	agreed      atomic.Pointer[dialect.Agreement] // v1 with no offers, until the agent has answered
	secrets     redact.Store
	writes      host.WriteQueue
	auth        authState
	work        workLog
	lastKill    atomic.Pointer[datedKill]

	hooks       hooks.Runner[func()] // OnEvent and OnNotification
	exitSeen    bool                 // EventExit has been delivered; only hooks use it
	requests    rpc.Requests[pendingRequest]
	lastAnswer  atomic.Pointer[time.Time] // to a request that named no session
	warnings    warningLog
	lostUpdates atomic.Int64 // messages that may have been part of a reply
	dropped     atomic.Int64 // calls of hooks

	// Only the reader uses these.
	decoder     *updates.Decoder
	pendingURLs pendingURLs
	toWake      *Session // has updates that its consumers have not been told of

	closing   sync.Once
	force     context.Context // ends when teardown is to skip its waits
	forceNow  context.CancelFunc
	done      chan struct{}
	report    *teardown.Report // set before done is closed
	closeErr  error            // likewise
	terminals *leftover.Log    // of all that have ended; nil unless they are offered

	mu       sync.Mutex
	err      error
	sessions routes.Table[Session]
	early    routes.Early
}

// Start runs an agent in a process group of its own and shakes hands with it.
// The context bounds the start only. If Start fails, nothing is left running.
func Start(ctx context.Context, cmd Command, opts *Options) (*Agent, error) {
	var a *Agent
	err := opts.checkRemote(&cmd)
	if err == nil {
		a, err = newAgent(ctx, opts)
	}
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
//
// If conn is a [*stdio.Process], the agent has all that [Start] gives: exit, report,
// events, standard error, redaction, and its environment for terminals. It is ended
// by the teardown options that it was started with. Its paths are not checked, as
// for any other Conn.
func Connect(ctx context.Context, conn Conn, opts *Options) (*Agent, error) {
	a, err := newAgent(ctx, opts)
	if err == nil {
		err = a.connect(conn)
	}
	if err != nil {
		err = both(err, conn.Shutdown(ctx))
	} else {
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
	a = &Agent{opts: opts.withDefaults(), done: make(chan struct{})}
	if v := a.opts.Protocol; v < 0 || v > dialect.Latest {
		return nil, fmt.Errorf("%w: Options.Protocol is %d, and this client speaks ACP versions 1 to %d", ErrUnsupported, v, dialect.Latest)
	}
	a.log = a.opts.Logger
	a.agreed.Store(&dialect.Agreement{Dialect: dialect.V1{}})
	a.force, a.forceNow = context.WithCancel(context.Background())
	a.auth.lock = make(chan struct{}, 1)
	a.hooks.Init(a.opts.MaxQueueBytes, func(hook func()) { hook() }, func(_ func(), err error) { hooks.LogPanic(a.log, err) })
	a.secrets.Add(a.opts.Secrets...)
	if a.opts.Terminals != nil {
		a.terminals = &leftover.Log{}
	}
	if a.mounts, err = a.opts.mountTable(); err == nil && a.opts.Record != "" {
		a.record, err = transcript.Create(a.opts.Record, &a.secrets)
	}
	return a, err
}

func (a *Agent) spawn(cmd Command) error {
	run, stop := cmd.forTeardown(), a.teardownOptions(nil)
	defer a.announce(run)()
	proc, err := stdio.Start(run, &stop, &stdio.Options{MaxMessageBytes: a.opts.MaxMessageBytes, Stderr: a.stderrWriter()})
	if err != nil {
		return both(err, a.closeRecord())
	}
	child.Of(proc).TakeCommand() // cmd is smaller
	a.attachProcess(link{conn: proc, proc: proc, cmd: &cmd, started: true})
	return nil
}

// PID returns the id of the agent's process, or 0 if it has none. Once the
// process has exited the number may be another's: never signal it.
func (a *Agent) PID() int { return a.link.pid() }

// Stderr returns the end of the agent's standard error, at most 4 KiB, with
// the credentials that it was given redacted. To fit, it leaves out the middle
// of long stack traces first.
func (a *Agent) Stderr() string { return a.secrets.Text(a.link.stderr()) }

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

// session returns the open session that has the id or a subagent with it, or nil.
func (a *Agent) session(id acp.SessionID) *Session {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sessions.Get(id)
}

func (a *Agent) openSessions() []*Session {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sessions.All()
}

func (a *Agent) register(s *Session, id acp.SessionID) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err != nil {
		return a.err
	}
	if !a.sessions.Add(id, s) {
		return fmt.Errorf("%w: it is already open", ErrBusy)
	}
	s.id = id
	return nil
}

func (a *Agent) unregister(s *Session) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sessions.Remove(s.id)
}
