package teardown

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
	"golang.org/x/sys/unix"
)

// endingTree is a tree whose host is dead, and whose keeper waits for ever for
// it to act on TERM. It exits when its lifeline is closed.
func endingTree(t *testing.T) abandoned {
	t.Helper()
	a, host := hostedTree(t, true)
	must(t, host.Process.Kill())
	_ = host.Wait()
	return a
}

func hostedTree(t *testing.T, keeper bool) (abandoned, *exec.Cmd) {
	t.Helper()
	a := abandoned{&shell{t: t, Process: &Process{}}, t.TempDir()}
	c := helperCommand("labelled host", a.dir, strconv.FormatBool(keeper))
	host := exec.Command(c.Path, c.Args...)
	stdout, stderr := a.connect()
	host.Env, host.Stdout, host.Stderr = c.Env, stdout, stderr
	must(t, host.Start())
	stdout.Close()
	stderr.Close()
	a.ready(2)
	equal(t, false, reapOne(t, native, a.dir, VerdictOwned).Ending)
	return a, host
}

func init() {
	helpers["labelled host"] = func() {
		cmd := sh(stubborn)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if _, err := Start(cmd, &Options{Keeper: os.Args[2] == "true", StateDir: os.Args[1], Label: "job 7", TermGrace: never}); err != nil {
			panic(err)
		}
		fmt.Println(os.Getpid())
		_, _ = io.Copy(io.Discard, os.Stderr)
	}
}

// reapWhile reaps dir, and calls then once the wait has begun: that is at the
// second look for the owner.
func reapWhile(t *testing.T, a abandoned, opts ReapOptions, then func()) []Finding {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	waited := false
	in := inspector{onOpen: nthQuery(2, a.stored().Owner.PID, func() error { waited = true; then(); return nil })}
	findings, err := newJudge(in.system(), a.dir).reapAndWait(ctx, &opts)
	must(t, err)
	equal(t, true, waited)
	return findings
}

func TestReapWaitsForAKeeperWhoseHostIsGone(t *testing.T) {
	a := endingTree(t)
	f := reapOne(t, native, a.dir, VerdictOwned, "its keeper is ending it")
	equal(t, true, f.Ending)
	equal(t, "job 7", f.Label)
	equal(t, []Finding{}, reapWhile(t, a, ReapOptions{Wait: true}, func() { a.lifeline.Close() }))
	equal(t, nil, receiptsIn(a.dir))
	a.wantEmpty()
}

func TestReapWaitsForAKilledHostThatHasYetToExit(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		a, host := hostedTree(t, opts.Keeper)
		// A tracer holds the host at its exit, as much memory would for a while.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		pid := host.Process.Pid
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(pid), 0, unix.PTRACE_O_TRACEEXIT, 0, 0)
		must(t, host.Process.Kill())
		release := func() {
			for status := unix.WaitStatus(0x7f); status.Stopped(); _ = unix.PtraceCont(pid, 0) {
				if _, err := unix.Wait4(pid, &status, 0, nil); err != nil && !errors.Is(err, unix.EINTR) {
					break
				}
			}
		}
		defer func() { _ = host.Process.Release() }()
		if errno != 0 {
			release()
			t.Skipf("ptrace: %v", errno)
		}
		reapWhile(t, a, ReapOptions{Wait: true, TermGrace: brief}, func() {
			if release(); opts.Keeper {
				a.lifeline.Close()
			}
		})
		equal(t, nil, receiptsIn(a.dir))
		a.wantEmpty()
	})
}

func TestReapEndsATreeWhoseKeeperDiesDuringTheWait(t *testing.T) {
	a := endingTree(t)
	findings := reapWhile(t, a, ReapOptions{Wait: true, TermGrace: brief}, func() {
		keeper := native.reopen(a.stored().Owner)
		defer keeper.Close()
		must(t, keeper.Signal(proc.Kill))
	})
	if len(findings) != 1 || findings[0].Verdict != VerdictOrphan || !findings[0].Removed {
		t.Errorf("Reap = %+v", findings)
	}
	a.wantEmpty()
}

func TestOnlyWaitOwnedWaitsForALiveHost(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.StateDir, opts.Label = t.TempDir(), "mine"
		s := startShell(t, linger, opts)
		s.ready(1)
		if findings, err := Reap(t.Context(), opts.StateDir, &ReapOptions{Wait: true}); err != nil || len(findings) != 1 {
			t.Errorf("Reap = %+v, %v", findings, err)
		}
		equal(t, []Finding{}, reapWhile(t, abandoned{s, opts.StateDir}, ReapOptions{WaitOwned: true, Label: "mine"}, func() { s.stop() }))
	})
}

func TestWaitEndsWithItsContextAndKeepsItsFindings(t *testing.T) {
	a := endingTree(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	in := inspector{onOpen: nthQuery(2, a.stored().Owner.PID, func() error { cancel(); return nil })}
	findings, err := newJudge(in.system(), a.dir).reapAndWait(ctx, &ReapOptions{Wait: true})
	if !errors.Is(err, context.Canceled) || len(findings) != 1 || !findings[0].Ending {
		t.Errorf("Reap = %+v, %v", findings, err)
	}
	a.lifeline.Close()
	_, err = Reap(t.Context(), a.dir, &ReapOptions{Wait: true})
	must(t, err)
}

func TestLabelLeavesOtherTreesAloneButHidesNoFailure(t *testing.T) {
	a := abandon(t, linger)
	a.ready(1)
	a.edit(func(d *receipt.Data) { d.Label = "theirs" })
	corrupt := putReceipt(t, a.dir, "ff", "{")
	for _, call := range []func(context.Context, string, *ReapOptions) ([]Finding, error){Inspect, Reap} {
		if findings, err := call(t.Context(), a.dir, &ReapOptions{Label: "mine"}); err != nil || len(findings) != 1 || findings[0].Receipt != corrupt {
			t.Errorf("got %+v, %v; want the corrupt receipt alone", findings, err)
		}
	}
	a.wantLingering()
	_, err := Reap(t.Context(), a.dir, &ReapOptions{Label: "theirs"})
	must(t, err)
	a.wantEmpty()
}

func TestLabelThatAReceiptWouldChangeIsRefused(t *testing.T) {
	for _, label := range []string{"\xff", strings.Repeat("a", maxLabel+1)} {
		_, err := Start(sh("true"), &Options{StateDir: t.TempDir(), Label: label})
		contains(t, fmt.Sprint(err), "UTF-8 text of at most 1024 bytes")
	}
}
