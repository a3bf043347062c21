//go:build unix

package driver_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

func hostedTerminals(t testing.TB, terminals driver.Terminals) *hostedRig {
	t.Helper()
	return hostedStart(t, hostedSetup{opts: driver.Options{Terminals: &terminals}})
}

func (r *hostedRig) create(request acp.CreateTerminalRequest) (acp.TerminalID, error) {
	var answer acp.CreateTerminalResponse
	request.SessionID = r.session.ID()
	err := r.ask(acp.MethodTerminalCreate, &request, &answer)
	return answer.TerminalID, err
}

func (r *hostedRig) on(id acp.TerminalID, method string, result any) error {
	return r.ask(method, &acp.TerminalOutputRequest{SessionID: r.session.ID(), TerminalID: id}, result)
}

// finish waits for the exit and returns the output.
func (r *hostedRig) finish(id acp.TerminalID) (out acp.TerminalOutputResponse) {
	r.t.Helper()
	var exit acp.TerminalExitStatus
	hostedMust(r.t, r.on(id, acp.MethodTerminalWaitForExit, &exit), r.on(id, acp.MethodTerminalOutput, &out))
	hostedEqual(r.t, "the status in the output", out.ExitStatus, &exit)
	return out
}

func (r *hostedRig) run(request acp.CreateTerminalRequest) acp.TerminalOutputResponse {
	r.t.Helper()
	id, err := r.create(request)
	hostedMust(r.t, err)
	defer func() { hostedMust(r.t, r.on(id, acp.MethodTerminalRelease, nil)) }()
	return r.finish(id)
}

// A hostedJob is a terminal whose processes all hold one FIFO open, which
// tells without a PID whether any is left.
type hostedJob struct {
	id   acp.TerminalID
	fifo string
}

const hostedReady = "echo >$READY"

// job returns once the script has run hostedReady.
func (r *hostedRig) job(script string) hostedJob {
	r.t.Helper()
	dir := r.t.TempDir()
	hostedMust(r.t, syscall.Mkfifo(dir+"/held", 0o600), syscall.Mkfifo(dir+"/ready", 0o600))
	id, err := r.create(acp.CreateTerminalRequest{
		Command: `exec 3<>"$HELD"; ` + script,
		Env:     []acp.EnvVariable{{Name: "HELD", Value: dir + "/held"}, {Name: "READY", Value: dir + "/ready"}},
	})
	hostedMust(r.t, err)
	_, err = os.ReadFile(dir + "/ready")
	hostedMust(r.t, err)
	return hostedJob{id, dir + "/held"}
}

func (j hostedJob) running() bool {
	file, err := os.OpenFile(j.fifo, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		file.Close()
	}
	return !errors.Is(err, syscall.ENXIO)
}

const (
	hostedFamily   = "sleep 600 & " + hostedReady + "; wait"
	hostedStubborn = "trap '' TERM; " + hostedFamily
)

func TestAShellSeesOnlyACommandLineWithoutArguments(t *testing.T) {
	r := hostedTerminals(t, driver.Terminals{})
	for _, name := range []string{"my tools/a;b", "bin/ls"} {
		r.put(name, "#!/bin/sh\necho mine \"$@\"\n")
		hostedMust(t, os.Chmod(r.path(name), 0o755))
	}
	for _, c := range []struct {
		request acp.CreateTerminalRequest
		want    string
	}{
		{acp.CreateTerminalRequest{Command: "echo a && echo b >&2; echo c"}, "a\nb\nc\n"},
		{acp.CreateTerminalRequest{Command: "echo", Args: []string{"$HOME; `x`", "*"}}, "$HOME; `x` *\n"},
		{acp.CreateTerminalRequest{Command: r.path("my tools/a;b")}, "mine\n"},
		{acp.CreateTerminalRequest{Command: "./a;b", Args: []string{"x"}, Cwd: r.path("my tools")}, "mine x\n"},
		{acp.CreateTerminalRequest{Command: "ls", Args: []string{"x"}, Env: []acp.EnvVariable{{Name: "PATH", Value: r.path("bin")}}}, "mine x\n"},
		{acp.CreateTerminalRequest{Command: "printenv", Args: []string{"PWD"}}, r.session.Dir() + "\n"},
		{acp.CreateTerminalRequest{Command: "cat; echo no input"}, "no input\n"},
	} {
		hostedEqual(t, c.request.Command, r.run(c.request).Output, c.want)
	}
	_, err := r.create(acp.CreateTerminalRequest{Command: "touch made;", Args: []string{"x"}})
	hostedRefused(t, err, acp.CodeInternal, "not found")
}

func TestBadRequestsForATerminalNameTheCause(t *testing.T) {
	r := hostedTerminals(t, driver.Terminals{MaxPerSession: 1})
	for words, request := range map[string]acp.CreateTerminalRequest{
		"empty":        {Command: " "},
		"negative":     {Command: "true", OutputByteLimit: new(int64(-1))},
		"not absolute": {Command: "true", Cwd: "sub"},
		"a name":       {Command: "true", Env: []acp.EnvVariable{{Name: "A=B"}}},
		"variables":    {Command: "true", Env: make([]acp.EnvVariable, 2000)},
	} {
		_, err := r.create(request)
		hostedRefused(t, err, acp.CodeInvalidParams, words)
	}
	_, err := r.create(acp.CreateTerminalRequest{Command: "true", Cwd: r.path("absent")})
	hostedRefused(t, err, acp.CodeInternal, "absent")
	r.run(acp.CreateTerminalRequest{Command: "true"}) // none of them kept the one place
}

func TestExitStatusHasACodeOrASignal(t *testing.T) {
	r := hostedTerminals(t, driver.Terminals{})
	for line, want := range map[string]acp.TerminalExitStatus{
		"true":                  {ExitCode: new(int64(0))},
		"exec >&- 2>&-; exit 3": {ExitCode: new(int64(3))},
		"no-such-program":       {ExitCode: new(int64(127))},
		"kill -KILL $$":         {Signal: "SIGKILL"},
	} {
		hostedEqual(t, line, *r.run(acp.CreateTerminalRequest{Command: line}).ExitStatus, want)
	}
}

func TestOutputIsBoundedAndCutOnACharacter(t *testing.T) {
	r := hostedTerminals(t, driver.Terminals{MaxOutputBytes: 10})
	for _, c := range []struct {
		line      string
		limit     int64
		want      string
		truncated bool
	}{
		{"printf ééé", 5, "éé", true},
		{"printf ééé", 6, "ééé", false},
		{"printf x", 0, "", true},
		{`printf 'a\377b'`, 5, "a\uFFFDb", false},
		{"head -c 5000000 /dev/zero; printf 0123456789", 1 << 40, "0123456789", true},
	} {
		got := r.run(acp.CreateTerminalRequest{Command: c.line, OutputByteLimit: &c.limit})
		hostedEqual(t, c.line, fmt.Sprint(got.Output, got.Truncated), fmt.Sprint(c.want, c.truncated))
	}
}

func TestKillKeepsTheIDAndReleaseEndsIt(t *testing.T) {
	r := hostedTerminals(t, driver.Terminals{})
	killed, released := r.job("echo started; "+hostedFamily), r.job("echo shown; "+hostedFamily)
	var out acp.TerminalOutputResponse
	hostedMust(t, r.on(killed.id, acp.MethodTerminalOutput, &out))
	hostedEqual(t, "status while it runs", out.ExitStatus, nil)

	hostedMust(t, r.on(killed.id, acp.MethodTerminalKill, nil), r.on(killed.id, acp.MethodTerminalKill, nil))
	hostedEqual(t, "running", []bool{killed.running(), released.running()}, []bool{false, true})
	hostedEqual(t, "output", r.finish(killed.id), acp.TerminalOutputResponse{Output: "started\n", ExitStatus: &acp.TerminalExitStatus{Signal: "SIGTERM"}})

	hostedMust(t, r.on(released.id, acp.MethodTerminalRelease, nil))
	hostedEqual(t, "running after release", released.running(), false)
	for _, method := range []string{acp.MethodTerminalOutput, acp.MethodTerminalWaitForExit, acp.MethodTerminalKill, acp.MethodTerminalRelease} {
		hostedRefused(t, r.on(released.id, method, nil), acp.CodeResourceNotFound, string(released.id))
	}
	shown, _ := r.session.TerminalOutput(released.id)
	hostedEqual(t, "shown after release", shown, driver.TerminalOutput{Text: "shown\n", Exit: &teardown.ExitStatus{Code: -1, Signal: "SIGTERM"}})
	for i := range 16 {
		if _, ok := r.session.TerminalOutput(released.id); !ok {
			t.Fatalf("forgotten after %d more releases", i)
		}
		r.run(acp.CreateTerminalRequest{Command: "true"})
	}
	if _, ok := r.session.TerminalOutput(released.id); ok {
		t.Error("released terminals are kept without bound")
	}
}

func TestATerminalBelongsToOneSession(t *testing.T) {
	r := hostedTerminals(t, driver.Terminals{})
	job := r.job(hostedFamily)
	var err error
	r.session, err = r.agent.NewSession(t.Context(), driver.SessionConfig{Dir: t.TempDir()})
	hostedMust(t, err)
	hostedRefused(t, r.on(job.id, acp.MethodTerminalRelease, nil), acp.CodeResourceNotFound, "terminal")
	hostedMust(t, r.session.Close(t.Context()))
	hostedEqual(t, "running", job.running(), true)
}

func TestABackgroundProcessLastsAsLongAsItsTerminal(t *testing.T) {
	for _, keeper := range []bool{false, true} {
		var signals atomic.Int64
		r := hostedStart(t, hostedSetup{opts: driver.Options{
			Terminals: &driver.Terminals{},
			Teardown:  teardown.Options{Keeper: keeper, OnSignal: func(teardown.Signal) { signals.Add(1) }},
		}})
		hostedMust(t, syscall.Mkfifo(r.path("request"), 0o600), syscall.Mkfifo(r.path("response"), 0o600))
		server := r.job("(cat request; echo served >response; exec sleep 600) & echo started; " + hostedReady)
		hostedEqual(t, "output, though the child holds the pipe", r.finish(server.id).Output, "started\n")
		r.run(acp.CreateTerminalRequest{Command: "true"})
		if signals.Load() > 0 || !server.running() {
			t.Fatalf("keeper %v: the server was ended with its shell", keeper)
		}
		hostedEqual(t, "response", r.run(acp.CreateTerminalRequest{Command: "echo logged >request; cat response"}).Output, "served\n")
		hostedMust(t, r.on(server.id, acp.MethodTerminalKill, nil))
		hostedEqual(t, "running after kill", server.running(), false)
		hostedEqual(t, "all output", r.finish(server.id).Output, "started\nlogged\n")
	}
}

func TestTerminalsEndWithTheirSession(t *testing.T) {
	for name, end := range map[string]func(*hostedRig) error{
		"session closed": func(r *hostedRig) error { return r.session.Close(r.t.Context()) },
		"agent closed":   func(r *hostedRig) error { return r.agent.Close() },
		"agent crashed": func(r *hostedRig) error {
			r.stub.Kill()
			<-r.agent.Done()
			return nil
		},
	} {
		for _, keeper := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", keeper ", keeper), func(t *testing.T) {
				state := t.TempDir()
				var killed atomic.Pointer[driver.Session]
				r := hostedStart(t, hostedSetup{opts: driver.Options{
					Terminals: &driver.Terminals{},
					Teardown:  teardown.Options{Keeper: keeper, StateDir: state, TermGrace: 20 * time.Millisecond},
					OnEvent: func(e driver.Event) {
						if e.Kind == driver.EventSignal && e.Signal.Name == "SIGKILL" && e.Session != nil {
							killed.Store(e.Session)
						}
					},
				}})
				job, daemon := r.job(hostedStubborn), r.job("trap '' TERM; sleep 600 & "+hostedReady)
				r.finish(daemon.id)
				receipts, err := teardown.Inspect(t.Context(), state, nil)
				hostedMust(t, err)
				hostedEqual(t, "receipts", len(receipts), 3)
				hostedMust(t, end(r))
				hostedEqual(t, "running", []bool{job.running(), daemon.running()}, []bool{false, false})
				hostedMust(t, r.agent.Close())
				if killed.Load() != r.session {
					t.Error("no event told of the KILL in the session's terminal")
				}
			})
		}
	}
}

func TestTerminalsEndWhenTheirSessionFails(t *testing.T) {
	r := hostedStart(t, hostedSetup{
		opts:   driver.Options{Terminals: &driver.Terminals{}},
		config: driver.SessionConfig{OnUpdate: func(driver.SessionUpdate) { panic("oops") }},
	})
	job := r.job("trap 'echo >ended; exit' TERM; mkfifo ended; " + hostedFamily)
	_, _ = r.session.Run(t.Context(), driver.Text("go"))
	r.onDisk("ended") // with no call of Close
	hostedMust(t, r.session.Close(t.Context()))
	hostedEqual(t, "running", job.running(), false)
}

func TestTerminalsShareTheAgentsDeadline(t *testing.T) {
	for name, end := range map[string]func(context.Context, *hostedRig) error{
		"session": func(ctx context.Context, r *hostedRig) error {
			_ = r.session.Close(ctx) // the agent had no time to answer
			return nil
		},
		"agent": func(ctx context.Context, r *hostedRig) error {
			_, err := r.agent.Shutdown(ctx)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			// Nothing here ends by itself: only the TERM of a terminal, sent
			// while the agent still runs, ends the context.
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r := hostedStart(t, hostedSetup{
				opts: driver.Options{Terminals: &driver.Terminals{}, Teardown: teardown.Options{
					ExitGrace: time.Hour, TermGrace: time.Hour, OnSignal: func(teardown.Signal) { cancel() },
				}},
				scenario: stubagent.Scenario{IgnoreEOF: true},
			})
			job := r.job(hostedStubborn)
			hostedMust(t, end(ctx, r))
			hostedEqual(t, "running", job.running(), false)
		})
	}
}

// A lingeringConn is an agent that takes until it is let go to shut down.
type lingeringConn struct {
	driver.Conn
	begun, letGo chan struct{}
}

func (c *lingeringConn) Shutdown(ctx context.Context) error {
	close(c.begun)
	<-c.letGo
	return c.Conn.Shutdown(ctx)
}

func TestTerminalsAreKilledAlongsideTheAgentNotAfterIt(t *testing.T) {
	for name, grace := range map[string]time.Duration{"the grace runs out": time.Millisecond, "the context ends": time.Hour} {
		t.Run(name, func(t *testing.T) {
			r := &hostedRig{t: t, stub: stubtest.New(t, stubagent.Scenario{On: hostedOrders(nil)})}
			conn := &lingeringConn{r.stub.Conn(), make(chan struct{}), make(chan struct{})}
			killed, noteKill := context.WithCancel(context.Background())
			defer noteKill()
			var err error
			r.agent, err = driver.Connect(t.Context(), conn, &driver.Options{
				Terminals: &driver.Terminals{},
				Teardown: teardown.Options{TermGrace: grace, OnSignal: func(s teardown.Signal) {
					if s.Name == "SIGKILL" {
						noteKill()
					}
				}},
			})
			hostedMust(t, err)
			r.session, err = r.agent.NewSession(t.Context(), driver.SessionConfig{Dir: t.TempDir()})
			hostedMust(t, err)
			job := r.job(hostedStubborn)

			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			shutdown := start(func() (teardown.Report, error) { return r.agent.Shutdown(ctx) })
			if <-conn.begun; grace == time.Hour {
				cancel()
			}
			select {
			case <-killed.Done():
			case <-time.After(20 * time.Second):
				t.Error("the terminal's KILL waits for the agent to be gone")
			}
			close(conn.letGo)
			<-shutdown.done
			hostedMust(t, shutdown.err)
			hostedEqual(t, "running", job.running(), false)
		})
	}
}

func TestNoTerminalSlipsPastTheSessionsEnd(t *testing.T) {
	starting := make(chan struct{})
	r := hostedTerminals(t, driver.Terminals{Prepare: func(_ context.Context, r *driver.TerminalRequest) error {
		r.Command.SysProcAttr = func(*syscall.SysProcAttr) { // the last moment before the fork
			close(starting)
			for r.Session.Err() == nil {
				time.Sleep(time.Millisecond) // a poll: nothing announces that Close has begun
			}
		}
		return nil
	}})
	created := make(chan acp.TerminalID)
	go func() {
		id, _ := r.create(acp.CreateTerminalRequest{Command: "sleep", Args: []string{"600"}})
		created <- id
	}()
	<-starting
	hostedMust(t, r.session.Close(t.Context()))
	shown, _ := r.session.TerminalOutput(<-created)
	hostedEqual(t, "exit", shown.Exit, &teardown.ExitStatus{Code: -1, Signal: "SIGTERM"})
}

func TestAFloodOfTerminalsIsCapped(t *testing.T) {
	r := hostedTerminals(t, driver.Terminals{MaxPerSession: 3})
	made := make(chan acp.TerminalID, 20)
	var flood sync.WaitGroup
	for range cap(made) {
		flood.Go(func() {
			if id, err := r.create(acp.CreateTerminalRequest{Command: "sleep 600"}); err == nil {
				made <- id
			} else {
				hostedRefused(t, err, acp.CodeInternal, "the limit is 3")
			}
		})
	}
	flood.Wait()
	hostedEqual(t, "terminals", len(made), 3)
	hostedMust(t, r.on(<-made, acp.MethodTerminalRelease, nil))
	r.run(acp.CreateTerminalRequest{Command: "true"})
}

func TestPrepareWrapsOrRefusesAndLeaksNoCredential(t *testing.T) {
	r := hostedTerminals(t, driver.Terminals{Prepare: func(_ context.Context, r *driver.TerminalRequest) error {
		r.Command.Env.Set["DEPLOY_TOKEN"] = "from-the-hook-12345"
		if r.Asked.Command == "deploy" {
			return fmt.Errorf("not with %v", r.Command.Env.Set)
		}
		r.Command.Path, r.Command.Args = "echo", append([]string{"wrapped", r.Command.Path}, r.Command.Args...)
		return nil
	}})
	_, err := r.create(acp.CreateTerminalRequest{Command: "deploy", Env: []acp.EnvVariable{{Name: "API_KEY", Value: "from-the-agent-12345"}}})
	hostedRefused(t, err, acp.CodeInternal, "API_KEY:[redacted] DEPLOY_TOKEN:[redacted]")
	hostedEqual(t, "output", r.run(acp.CreateTerminalRequest{Command: "a | b"}).Output, "wrapped /bin/sh -c a | b\n")
}

func TestATerminalInheritsOnlyWhatTheAgentDoes(t *testing.T) {
	for _, name := range []string{"H_SECRET", "H_PLAIN", "H_REPLACED", "H_AGENT_ONLY"} {
		t.Setenv(name, "host")
	}
	own := map[string]string{"H_REPLACED": "agent", "H_AGENT_KEY": "agent"}
	for name, c := range map[string]struct {
		agent, terminals driver.Env
		want             string
	}{
		"unset": {
			agent: driver.Env{Unset: []string{"H_SEC*", "H_AGENT_ONLY"}, Set: own},
			want:  "H_AGENT_KEY=agent H_ASKED=asked H_PLAIN=host H_REPLACED=agent",
		},
		"allowed": {
			agent:     driver.Env{Allow: []string{"PATH", "H_PLAIN"}},
			terminals: driver.Env{Allow: []string{"*"}},
			want:      "H_ASKED=asked H_PLAIN=host",
		},
		"narrowed and set": {
			agent:     driver.Env{Unset: []string{"H_SECRET"}, Set: own},
			terminals: driver.Env{Unset: []string{"H_AGENT_*"}, Set: map[string]string{"H_SECRET": "given", "H_ASKED": "default"}},
			want:      "H_ASKED=asked H_PLAIN=host H_REPLACED=agent H_SECRET=given",
		},
	} {
		r := hostedStart(t, hostedSetup{opts: driver.Options{Terminals: &driver.Terminals{Env: c.terminals}}, env: c.agent})
		out := r.run(acp.CreateTerminalRequest{Command: "env | grep ^H_ | LC_ALL=C sort", Env: []acp.EnvVariable{{Name: "H_ASKED", Value: "asked"}}})
		hostedEqual(t, name, strings.Join(strings.Fields(out.Output), " "), c.want)
	}
}

func TestCloseReportsATerminalThatWasNotSeenToEnd(t *testing.T) {
	for name, end := range map[string]func(*hostedRig) error{
		"session": func(r *hostedRig) error { return r.session.Close(t.Context()) },
		"agent":   func(r *hostedRig) error { return r.agent.Close() },
	} {
		// A nanosecond is seldom long enough to die in, but it can be.
		for try := 0; ; try++ {
			r := &hostedRig{t: t, stub: stubtest.New(t, stubagent.Scenario{On: hostedOrders(nil)})}
			var err error
			r.agent, err = driver.Connect(t.Context(), r.stub.Conn(), &driver.Options{
				Terminals: &driver.Terminals{}, Teardown: teardown.Options{TermGrace: -1, KillWait: 1},
			})
			hostedMust(t, err)
			r.session, err = r.agent.NewSession(t.Context(), driver.SessionConfig{Dir: t.TempDir()})
			hostedMust(t, err)
			job := r.job("trap '' TERM; for i in 1 2 3 4 5 6 7 8; do sleep 5 & done; " + hostedReady + "; wait")
			err = end(r)
			_ = r.agent.Close()
			if errors.Is(err, teardown.ErrStillRunning) && strings.Contains(err.Error(), string(job.id)) {
				break
			} else if try == 100 {
				t.Fatalf("closing the %s: error = %v, want ErrStillRunning and the terminal's id", name, err)
			}
		}
	}
}
