package driver

import (
	"io"
	"os"
	"strings"

	"github.com/acpdrive/acpdrive/internal/child"
	"github.com/acpdrive/acpdrive/internal/lines"
	"github.com/acpdrive/acpdrive/internal/redact"
	"github.com/acpdrive/acpdrive/teardown"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// connect is spawn for a Conn of the caller's.
func (a *Agent) connect(conn Conn) error {
	proc, ok := conn.(*stdio.Process)
	if !ok {
		a.link = link{conn: conn}
		a.attach()
		return nil
	}
	run := child.Of(proc).TakeCommand()
	if run.Env == nil {
		run.Env = os.Environ()
	}
	cmd := commandOf(run)
	if err := a.opts.checkRemote(cmd); err != nil {
		return both(err, a.closeRecord())
	}
	defer a.announce(run)()
	if a.opts.MaxMessageBytes > 0 {
		lines.Of(proc).SetLimit(a.opts.MaxMessageBytes)
	}
	// The hooks in Options.Teardown are left out: the process has its starter's.
	child.Of(proc).Follow(child.Follower{
		Stderr:   []io.Writer{a.outputWriter(), a.opts.Stderr},
		OnSignal: func(signal teardown.Signal) { a.signalled(nil, signal) },
		OnLimit:  func(kill teardown.LimitKill) { a.limited(nil, kill) },
	}, a.opts.Logger)
	a.attachProcess(link{conn: proc, proc: proc, cmd: cmd})
	return nil
}

// announce notes the credentials of the agent's command, and reports the spawn. An
// agent that exits at once is swept at once, so events wait until ready is called.
func (a *Agent) announce(run teardown.Command) (ready func()) {
	a.secrets.Add(redact.Credentials(append(redact.ArgumentPairs(run.Args), run.Env...))...)
	if !a.observed() && a.opts.OnOutput == nil {
		return func() {}
	}
	setUp := make(chan struct{})
	a.enqueue(0, func() { <-setUp })
	a.emit(Event{Kind: EventSpawn})
	return func() { close(setUp) }
}

func (a *Agent) attachProcess(l link) {
	a.link = l
	if a.log != silent {
		a.log = a.log.With("agent", a.PID())
	}
	a.attach()
}

// commandOf undoes [Command.forTeardown].
func commandOf(run teardown.Command) *Command {
	env := Env{Allow: []string{}, Set: map[string]string{}}
	for _, pair := range run.Env {
		if name, value, _ := strings.Cut(pair, "="); name != "" { // Windows has some with no name
			env.set(name, value)
		}
	}
	return &Command{Path: run.Path, Args: run.Args, Dir: run.Dir, Env: env, SysProcAttr: run.SysProcAttr, Confine: run.Confine, Limits: run.Limits}
}
