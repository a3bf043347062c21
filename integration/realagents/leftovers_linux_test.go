package realagents

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/integration/realagents/internal/sandbox"
	"github.com/acpdrive/acpdrive/teardown"
)

// The daemons ignore TERM, so each teardown waits out the whole of TermGrace.
var (
	byScan   = teardown.Options{ExitGrace: time.Second, TermGrace: time.Second}
	byKeeper = teardown.Options{ExitGrace: time.Second, TermGrace: time.Second, Keeper: true}
)

func TestCloseLeavesNothing(t *testing.T) {
	forEachAgent(t, func(t *testing.T, s subject) {
		for _, tc := range []struct {
			opts     teardown.Options
			evidence teardown.Evidence
		}{{byScan, teardown.EvidenceScan}, {byKeeper, teardown.EvidenceKeeper}} {
			t.Run(string(tc.evidence), func(t *testing.T) {
				agent, turn := startLittering(t, s, tc.opts)
				report, err := agent.Shutdown(bounded(t))
				check(t, err)
				wantNothingLeft(t)
				if report.Evidence != tc.evidence {
					t.Errorf("evidence = %q, want %q", report.Evidence, tc.evidence)
				}
				if result, err := turn.Wait(); !errors.Is(err, driver.ErrClosed) {
					t.Errorf("the interrupted turn gave %+v, %v; want ErrClosed", result, err)
				}
				t.Logf("%v after %q; swept %v", report.Exit, report.EndedBy, report.Swept)
			})
		}
	})
}

// This is the control: it is the sweep that ends the litter, not the agent.
func TestDaemonsOutliveTheAgentWithoutTheSweep(t *testing.T) {
	forEachAgent(t, func(t *testing.T, s subject) {
		opts := byScan
		opts.KeepSurvivors = true
		agent, _ := startLittering(t, s, opts)
		check(t, agent.Close())
		wantRunning(t, "early-daemon")
		killOthers(t)
	})
}

func TestKilledHostLeavesNothing(t *testing.T) {
	forEachAgent(t, func(t *testing.T, s subject) {
		dir, awaitLitter := litterDir(t)
		cmd := exec.Command(os.Args[0], "host", s.name, dir)
		cmd.Stderr = os.Stderr
		check(t, cmd.Start())
		t.Cleanup(func() {
			killOthers(t)
			logIfFailed(t, filepath.Join(dir, hostRecord))
		})
		exited := make(chan struct{})
		go func() { _ = cmd.Wait(); close(exited) }()
		awaitLitter(exited, true)

		all := others(t)
		keeper := slices.IndexFunc(all, func(p sandbox.Process) bool { return p.Parent == cmd.Process.Pid })
		if keeper < 0 {
			t.Fatalf("the host has no child among %+v", all)
		}
		awaitKeeper := watchExit(t, all[keeper].PID)
		check(t, cmd.Process.Kill())
		<-exited
		awaitKeeper()
		wantNothingLeft(t)
	})
}

const hostRecord = "host.jsonl"

// host is the program that TestKilledHostLeavesNothing kills. It returns only
// if something fails first.
func host(name, dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s := subjects[slices.IndexFunc(subjects, func(s subject) bool { return s.name == name })]
	cmd, err := s.at(filepath.Join(dir, "home"), sandbox.Quiet, sandbox.Mocked)
	if err != nil {
		return err
	}
	agent, err := driver.Start(ctx, cmd, &driver.Options{Teardown: byKeeper, StartTimeout: patience, Record: filepath.Join(dir, hostRecord)})
	if err != nil {
		return err
	}
	turn, err := litter(ctx, agent, dir, true)
	if err != nil {
		return err
	}
	result, err := turn.Wait()
	return errors.Join(err, fmt.Errorf("the endless turn ended with %+v", result))
}

// startLittering returns an agent in the middle of a tool call, with litter
// from that call and from an earlier one.
func startLittering(t *testing.T, s subject, opts teardown.Options) (*driver.Agent, *driver.Turn) {
	t.Helper()
	dir, awaitLitter := litterDir(t)
	agent := start(t, s.mocked(t), driver.Options{Teardown: opts})
	// Only a keeper is promised to find a daemon that has no environment.
	turn, err := litter(bounded(t), agent, dir, opts.Keeper)
	check(t, err)
	awaitLitter(turn.Done(), opts.Keeper)
	return agent, turn
}

func litter(ctx context.Context, agent *driver.Agent, dir string, hide bool) (*driver.Turn, error) {
	session, err := agent.NewSession(ctx, driver.SessionConfig{Dir: dir, Permission: driver.AllowAll()})
	if err != nil {
		return nil, err
	}
	early := "mock:run sh litter.sh scatter early"
	if hide {
		early += " && sh litter.sh hide"
	}
	if _, err := session.Run(ctx, driver.Text(early)); err != nil {
		return nil, fmt.Errorf("scatter: %w", err)
	}
	return session.Prompt(ctx, driver.Text("mock:run sh litter.sh work"))
}

// litterDir returns a workspace that holds litter.sh, and a function that
// waits until the script is at work there and checks that its litter is alive.
func litterDir(t *testing.T) (dir string, await func(giveUp <-chan struct{}, hidden bool)) {
	t.Helper()
	dir = t.TempDir()
	script, err := os.ReadFile("testdata/litter.sh")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "litter.sh"), script, 0o600))
	path := filepath.Join(dir, "working")
	check(t, syscall.Mkfifo(path, 0o600))
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() { _ = fifo.Close() })

	return dir, func(giveUp <-chan struct{}, hidden bool) {
		t.Helper()
		check(t, fifo.SetReadDeadline(time.Now().Add(patience)))
		working := make(chan error, 1)
		go func() { _, err := fifo.Read(make([]byte, 1)); working <- err }()
		select {
		case err := <-working:
			if err != nil {
				t.Fatalf("the tool has not run: %v; running: %+v", err, others(t))
			}
		case <-giveUp:
			t.Fatal("the turn or its host ended before the tool ran")
		}
		// Some agents end the early orphan themselves, when its tool call ends.
		wantRunning(t, "litter.sh work", "early-daemon", "late-orphan", "late-daemon")
		if hidden {
			wantRunning(t, "hidden-daemon")
		}
	}
}

func wantRunning(t *testing.T, lastArgs ...string) {
	t.Helper()
	all := others(t)
	for _, want := range lastArgs {
		if !slices.ContainsFunc(all, func(p sandbox.Process) bool { return strings.HasSuffix(p.Command, want) }) {
			t.Errorf("no %q is running among %+v", want, all)
		}
	}
}
