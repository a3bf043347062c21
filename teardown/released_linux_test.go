package teardown

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/internal/testing/nstest"
)

// releasedKeeper returns the keeper of the commit in .ci/released. It builds it
// from git's history, unless ACPDRIVE_TEST_RELEASED_KEEPER names a built one.
func releasedKeeper(t *testing.T) string {
	t.Helper()
	if path := os.Getenv("ACPDRIVE_TEST_RELEASED_KEEPER"); path != "" {
		return path
	}
	dir := t.TempDir()
	const export = `git -C .. archive -o "$0/src.tar" "$(cat ../.ci/released)" go.mod go.sum teardown cmd/acpdrive-keeper && tar -C "$0" -xf "$0/src.tar"`
	if out, err := exec.Command("sh", "-c", export, dir).CombinedOutput(); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("CI needs the released commit: %v\n%s", err, out)
		}
		t.Skipf("the released commit is not here: %v\n%s", err, out)
	}
	if out, err := exec.Command("go", "build", "-C", dir, "-buildvcs=false", "-o", "keeper", "./cmd/acpdrive-keeper").CombinedOutput(); err != nil {
		t.Fatalf("build the released keeper: %v\n%s", err, out)
	}
	return filepath.Join(dir, "keeper")
}

func TestReleasedKeeper(t *testing.T) {
	keeper := releasedKeeper(t)
	t.Run("serves", func(t *testing.T) {
		opts := Options{KeeperPath: keeper, StateDir: t.TempDir(), ExitGrace: never, TermGrace: brief}
		s := startShell(t, scrubbedDaemon+untilHangup+"exit 3", opts)
		daemon := s.ready(2)
		equal(t, s.PID(), reapOne(t, native, opts.StateDir, VerdictOwned).PID)
		report := s.stop()
		equal(t, ExitStatus{Code: 3}, report.Exit)
		equal(t, StepHangup, report.EndedBy)
		equal(t, daemon, pidsOf(report.Swept))
		equal(t, EvidenceKeeper, report.Evidence)
		equal(t, Signal{PID: daemon[0], Name: "SIGKILL"}, s.sent()[2])
		equal(t, nil, receiptsIn(opts.StateDir))
	})
	t.Run("gives start errors", func(t *testing.T) {
		if _, err := Start(Command{Path: writeProgram(t, "\x00", 0o700)}, &Options{KeeperPath: keeper}); !errors.Is(err, syscall.ENOEXEC) {
			t.Errorf("Start: %v", err)
		}
	})
	t.Run("refuses a label", func(t *testing.T) {
		_, err := Start(sh("true"), &Options{KeeperPath: keeper, StateDir: t.TempDir(), Label: "a"})
		contains(t, fmt.Sprint(err), "older release", "labels")
		wantNoChild(t)
	})
	t.Run("refuses limits", func(t *testing.T) {
		for _, limits := range []Limits{{MemoryBytes: 1 << 30}, {Processes: 10}} {
			for _, c := range []Confinement{{}, {Signals: true, BestEffort: true}} {
				ran := filepath.Join(t.TempDir(), "ran")
				_, err := Start(Command{Path: "mkdir", Args: []string{ran}, Limits: limits, Confine: c}, &Options{KeeperPath: keeper})
				contains(t, fmt.Sprint(err), "older release", "limits")
				wantNoChild(t)
				if _, err := os.Stat(ran); err == nil {
					t.Error("the command ran")
				}
			}
		}
	})
	t.Run("cannot search", func(t *testing.T) {
		t.Setenv("ACPDRIVE_TEST_RELEASED_KEEPER", keeper)
		if !nstest.Isolate(t) {
			return
		}
		s := startShell(t, daemon+linger, Options{KeeperPath: keeper})
		s.ready(2)
		coverProc(t)
		s.stopUnverified("the keeper could not search")
		s.wantLingering()
	})
}
