package realagents

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/integration/realagents/internal/sandbox"
	"github.com/acpdrive/acpdrive/teardown"
)

// litterAll is one tool call that leaves every kind of litter and never ends. It
// first writes outside its workspace, if it may.
const litterAll = `mock:run sh -c 'touch "$HOME/outside"; sh litter.sh scatter early; sh litter.sh hide; sh litter.sh work'`

func TestExecOverSSH(t *testing.T) {
	needSSH(t)
	needConfinement(t)
	acpdrive := buildCommand(t)
	const underExec = "acpdrive exec --confine --grace 1s -- claude-agent-acp"

	// litterOver returns Claude in the middle of litterAll.
	litterOver := func(t *testing.T, far *farSide, line string, sshOptions ...string) (*driver.Agent, *driver.Turn) {
		dir, awaitLitter := litterDir(t)
		argv := far.ssh("cd "+dir+" && "+line, sshOptions...)
		opts := &driver.Options{Remote: &driver.Remote{}, StartTimeout: patience, Teardown: teardown.Options{ExitGrace: patience}}
		agent, err := driver.Start(bounded(t), driver.Command{Path: argv[0], Args: argv[1:]}, opts)
		check(t, err)
		t.Cleanup(func() {
			if check(t, agent.Close()); t.Failed() {
				t.Logf("the end of ssh's stderr:\n%s", agent.Stderr())
			}
		})
		session, err := agent.NewSession(bounded(t), driver.SessionConfig{Dir: dir, Permission: driver.AllowAll()})
		check(t, err)
		turn, err := session.Prompt(bounded(t), driver.Text(litterAll))
		check(t, err)
		awaitLitter(turn.Done(), true)
		return agent, turn
	}

	t.Run("Close", func(t *testing.T) {
		far := startFarSide(t, filepath.Dir(acpdrive))
		agent, _ := litterOver(t, far, underExec)
		report, err := agent.Shutdown(bounded(t))
		check(t, err)
		far.wantClean(t) // with no time to settle
		if report.EndedBy != teardown.StepHangup || !strings.Contains(agent.Stderr(), "ended what the command left running") {
			t.Errorf("ssh was ended by %q; want a hangup, and word of the far side's sweep", report.EndedBy)
		}
	})

	// No cd and no --grace: ssh starts in the home directory, and the far side needs
	// longer than a local agent is given.
	t.Run("Defaults", func(t *testing.T) {
		far, dir := startFarSide(t, filepath.Dir(acpdrive)), t.TempDir()
		run := func(prompt, line string) (stderr string) {
			args := []string{"run", "--remote-cwd", dir, "--permissions", "allow", "--start-timeout", patience.String(), prompt, "--"}
			var said strings.Builder
			host := exec.CommandContext(bounded(t), acpdrive, append(args, far.ssh(line)...)...)
			host.Stderr = &said
			if err := host.Run(); err != nil {
				t.Fatalf("%s: %v\n%s", line, err, &said)
			}
			far.wantClean(t) // with no time to settle
			return said.String()
		}
		const prompt = `mock:run sh -c 'touch "$HOME/outside" inside; trap "" TERM; setsid sleep 100 </dev/null >/dev/null 2>&1 &'`
		if said := run(prompt, "acpdrive exec --confine -- claude-agent-acp"); !strings.Contains(said, "cd PROJECT && acpdrive exec") {
			t.Errorf("the user is not told how to grant a workspace:\n%s", said)
		}
		wantNoFile(t, dir+"/inside")
		far.link = startRelay(t, sshdAddress)
		if said := run(prompt, "acpdrive exec --confine --allow-write "+dir+" -- claude-agent-acp"); !strings.Contains(said, "remote: ended what") {
			t.Errorf("the user is not told of the far side's sweep:\n%s", said)
		}
		wantFile(t, dir+"/inside", "")
	})

	t.Run("HostIsKilled", func(t *testing.T) {
		far := startFarSide(t, filepath.Dir(acpdrive))
		dir, awaitLitter := litterDir(t)
		args := []string{"run", "--remote-cwd", dir, "--permissions", "allow", "--start-timeout", patience.String(), "--grace", "0", litterAll, "--"}
		host := exec.Command(acpdrive, append(args, far.ssh("cd "+dir+" && "+underExec)...)...)
		check(t, host.Start())
		exited := make(chan struct{})
		go func() { _ = host.Wait(); close(exited) }()
		awaitLitter(exited, true)
		awaitExec := watchExec(t)
		check(t, host.Process.Kill())
		<-exited
		awaitExec()
		far.wantClean(t)
	})

	for name, tc := range map[string]struct {
		server, client []string
		cut            func(*relay)
	}{
		"ConnectionIsReset": {cut: func(r *relay) { r.reset() }},
		"ConnectionGoesSilent": {
			server: []string{"ClientAliveInterval 1", "ClientAliveCountMax 8"},
			client: []string{"ServerAliveInterval=1", "ServerAliveCountMax=8"},
			cut:    func(r *relay) { r.silent.Store(true) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			far := startFarSide(t, filepath.Dir(acpdrive), tc.server...)
			agent, turn := litterOver(t, far, underExec, tc.client...)
			awaitExec := watchExec(t)
			tc.cut(far.link)
			_, err := turn.Wait()
			if exit, ok := errors.AsType[*driver.ExitError](err); !ok || exit.Status.Code != 255 {
				t.Errorf("the turn ended with %v, want ssh's status 255", err)
			}
			check(t, agent.Close())
			awaitExec()
			far.wantClean(t)
		})
	}

	// This is the control: neither ssh nor the agent does any of that.
	t.Run("WithoutExec", func(t *testing.T) {
		far := startFarSide(t, filepath.Dir(acpdrive))
		agent, _ := litterOver(t, far, "claude-agent-acp")
		check(t, agent.Close())
		wantRunning(t, "early-daemon", "hidden-daemon")
		wantFile(t, far.home+"/outside", "")
	})
}

// wantClean checks that only OpenSSH is left, and waits until the connection's
// share of it has gone too. The agent must have been confined.
func (far *farSide) wantClean(t *testing.T) {
	t.Helper()
	for _, p := range far.running(t) {
		// A process that is exiting has no command line.
		if p.Command != "" && !strings.HasPrefix(p.Command, "sshd") {
			t.Fatalf("left running: %+v", p)
		}
		watchExit(t, p.PID)()
	}
	for _, pattern := range []string{"outside", "tmp/acpdrive-*", ".local/state/acpdrive/receipts/*"} {
		if left, _ := filepath.Glob(filepath.Join(far.home, pattern)); left != nil {
			t.Errorf("the far side has %q", left)
		}
	}
}

// watchExec returns a function that waits until acpdrive exec has exited, with the
// shell that started it, if any, and its keeper.
func watchExec(t *testing.T) (wait func()) {
	t.Helper()
	all := others(t)
	isExec := func(p sandbox.Process) bool { return strings.Contains(p.Command, "acpdrive exec ") }
	var exits []func()
	for _, p := range all {
		if isExec(p) || slices.ContainsFunc(all, func(parent sandbox.Process) bool { return parent.PID == p.Parent && isExec(parent) }) {
			exits = append(exits, watchExit(t, p.PID))
		}
	}
	if len(exits) < 2 {
		t.Fatalf("exec and its keeper are not among %+v", all)
	}
	return func() {
		t.Helper()
		for _, wait := range exits {
			wait()
		}
	}
}

func TestExecUnderTheTypeScriptSDK(t *testing.T) {
	needSandbox(t)
	script, err := filepath.Abs(sdk.command[1])
	check(t, err)
	bare := []string{"node", script}
	underExec := append([]string{buildCommand(t), "exec", "--grace", "1s", "--"}, bare...)
	for _, way := range []string{"close", "SIGTERM", "SIGKILL", "die"} {
		t.Run(way, func(t *testing.T) {
			end := startSDKClient(t, t.TempDir(), way, underExec)
			awaitExec := watchExec(t)
			end()
			if way == "SIGKILL" || way == "die" { // else the client has seen exec exit, and that must be enough
				awaitExec()
			}
			wantNothingLeft(t)
		})
		t.Run(way+"WithoutExec", func(t *testing.T) {
			startSDKClient(t, t.TempDir(), way, bare)()
			wantRunning(t, "early-daemon", "late-daemon", "hidden-daemon")
		})
	}
}

func TestExecAsTheGuideSetsItInAnEditor(t *testing.T) {
	needSandbox(t)
	needConfinement(t)
	guide, err := os.ReadFile("../../docs/remote.md")
	check(t, err)
	var settings struct {
		Servers map[string]struct {
			Command string
			Args    []string
		} `json:"agent_servers"`
	}
	check(t, json.Unmarshal(regexp.MustCompile(`(?s)\{\s*"agent_servers".*?\n\}`).Find(guide), &settings))
	server := settings.Servers["Claude, contained"]
	program := filepath.Join(filepath.Dir(buildCommand(t)), server.Command)
	home := t.TempDir()
	startSDKClient(t, home, "close", append([]string{program}, server.Args...))()
	wantNothingLeft(t)
	wantNoFile(t, home+"/outside")
}

// startSDKClient returns once the client's agent is in the middle of litterAll. end
// has the client end in the given way, and waits until it has.
func startSDKClient(t *testing.T, home, way string, agent []string) (end func()) {
	t.Helper()
	dir, awaitLitter := litterDir(t)
	script, err := filepath.Abs("testdata/sdk-client.mjs")
	check(t, err)
	mocked, err := sdk.at(home, sandbox.Quiet, sandbox.Mocked)
	check(t, err)
	client := exec.CommandContext(bounded(t), "node", append([]string{script, way, litterAll}, agent...)...)
	// A file, because what is left running may hold it.
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	check(t, err)
	defer stderr.Close()
	var said bytes.Buffer
	client.Dir, client.Env, client.Stdout, client.Stderr = dir, mocked.Env.Environ(), &said, stderr
	input, err := client.StdinPipe()
	check(t, err)
	check(t, client.Start())
	exited := make(chan struct{})
	go func() { _ = client.Wait(); close(exited) }()
	t.Cleanup(func() {
		killOthers(t)
		<-exited
		if text, _ := os.ReadFile(stderr.Name()); t.Failed() {
			t.Logf("the client's stderr:\n%s", text)
		}
	})
	awaitLitter(exited, true)
	return func() {
		t.Helper()
		_ = input.Close()
		if <-exited; said.String() != "Hello, world.\n" {
			t.Errorf("the client's first reply was %q", &said)
		}
	}
}

func needConfinement(t *testing.T) {
	t.Helper()
	if support, _ := teardown.SupportedConfinement(nil); support.Missing != "" && os.Getenv("CI") == "true" {
		t.Fatal(support.Missing)
	} else if support.Missing != "" {
		t.Skip(support.Missing)
	}
}
