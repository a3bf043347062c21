package realagents

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/integration/realagents/internal/sandbox"
	"github.com/acpdrive/acpdrive/internal/testing/schematest"
	"github.com/acpdrive/acpdrive/internal/testing/transcripttest"
)

// patience bounds every wait. Only a failing test waits that long; on a busy
// machine a handshake alone can take a quarter of a minute.
const patience = 2 * time.Minute

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

// at returns the command that starts the agent in a home furnished with the
// setups, and with nothing of the test's own environment.
func (s subject) at(home string, setups ...sandbox.Setup) (driver.Command, error) {
	environ, err := sandbox.Furnish(home, setups...)
	env := driver.Env{Allow: []string{schematest.EnvNodeModules}, Set: map[string]string{}}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		env.Set[name] = value
	}
	return driver.Command{Path: s.command[0], Args: s.command[1:], Env: env}, err
}

// mocked returns the command that starts the agent on the mock model, in a
// home of its own.
func (s subject) mocked(t *testing.T) driver.Command {
	t.Helper()
	cmd, err := s.at(t.TempDir(), sandbox.Quiet, sandbox.Mocked)
	check(t, err)
	return cmd
}

// start starts an agent. When the test ends, it is closed, nothing may be left
// of it, and every frame that it was sent must fit the official schema.
func start(t *testing.T, cmd driver.Command, opts driver.Options) *driver.Agent {
	t.Helper()
	needSandbox(t)
	if opts.Record == "" {
		opts.Record = filepath.Join(t.TempDir(), "transcript.jsonl")
	}
	opts.StartTimeout, opts.CancelGrace = patience, patience/4
	agent, err := driver.Start(bounded(t), cmd, &opts)
	check(t, err)
	t.Cleanup(func() {
		if err := agent.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
		wantNothingLeft(t)
		if err := schematest.Load(t).CheckFrom(schematest.ToAgent, frames(t, opts.Record)); err != nil {
			t.Errorf("frames that we sent break the schema:\n%v", err)
		}
		if t.Failed() {
			t.Logf("the end of the agent's stderr:\n%s", agent.Stderr())
		}
		logIfFailed(t, opts.Record)
	})
	return agent
}

// open opens a session, in a new directory unless cfg names one.
func open(t *testing.T, agent *driver.Agent, cfg driver.SessionConfig) *driver.Session {
	t.Helper()
	if cfg.Dir == "" {
		cfg.Dir = t.TempDir()
	}
	session, err := agent.NewSession(bounded(t), cfg)
	check(t, err)
	t.Cleanup(func() {
		if session.Err() == nil {
			check(t, session.Close(bounded(t)))
		}
	})
	return session
}

func run(t *testing.T, session *driver.Session, prompt string) driver.Result {
	t.Helper()
	result, err := session.Run(bounded(t), driver.Text(prompt))
	check(t, err)
	return result
}

func wantReply(t *testing.T, session *driver.Session, prompt, want string) {
	t.Helper()
	if got := run(t, session, prompt); got.Text != want || !got.Completed() {
		t.Errorf("%q ended %q with the reply %q, want end_turn and %q", prompt, got.StopReason, got.Text, want)
	}
}

// hang returns a turn that the model has begun to answer and will never finish.
func hang(t *testing.T, session *driver.Session) *driver.Turn {
	t.Helper()
	turn, err := session.Prompt(bounded(t), driver.Text("mock:hang "+halfReply))
	check(t, err)
	var text string
	for update := range turn.Updates() {
		if text += replyText(update); text == halfReply {
			return turn
		}
	}
	result, err := turn.Wait()
	t.Fatalf("the turn that should hang ended with %+v, %v", result, err)
	return nil
}

const halfReply = "Let me think"

func replyText(update acp.Update) string {
	if chunk, ok := update.(*acp.AgentMessageChunk); ok {
		return acp.TextOf(chunk.Content)
	}
	return ""
}

func frames(t *testing.T, record string) []schematest.Frame {
	t.Helper()
	all, err := transcripttest.Frames(record)
	check(t, err)
	if len(all) == 0 {
		t.Fatalf("%s holds no frames", record)
	}
	return all
}

// logIfFailed shows the end of a transcript, which goes when the test ends.
func logIfFailed(t *testing.T, record string) {
	t.Helper()
	if t.Failed() {
		all := frames(t, record)
		for _, f := range all[max(0, len(all)-20):] {
			t.Logf("%s %.400s", f.Dir, f.Msg)
		}
	}
}

func others(t *testing.T) []sandbox.Process {
	t.Helper()
	all, err := sandbox.Others()
	check(t, err)
	return all
}

// wantNothingLeft allows no time to settle: teardown is over when it returns.
func wantNothingLeft(t *testing.T) {
	t.Helper()
	for _, p := range others(t) {
		t.Errorf("left running: %+v", p)
	}
	killOthers(t)
}

// killOthers kills every other process in the sandbox, all of which descend
// from the test, and waits until they are dead.
func killOthers(t *testing.T) {
	t.Helper()
	var exits []func()
	for _, p := range others(t) {
		exits = append(exits, watchExit(t, p.PID))
		if err := syscall.Kill(p.PID, syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) {
			check(t, err)
		}
	}
	for _, wait := range exits {
		wait()
	}
}

// watchExit returns a function that waits until a process, which need not be
// a child, has exited.
func watchExit(t *testing.T, pid int) (wait func()) {
	t.Helper()
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return func() {}
	}
	check(t, err)
	return func() {
		t.Helper()
		n, err := 0, error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			n, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(patience.Milliseconds()))
		}
		check(t, errors.Join(err, unix.Close(fd)))
		if n == 0 {
			t.Errorf("process %d is still running after %v", pid, patience)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
