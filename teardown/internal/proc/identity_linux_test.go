package proc

import (
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"testing"
)

func TestIdentitiesAreTheSameOnlyOnEvidence(t *testing.T) {
	recorded := Identity{PID: 2, Start: 5, Unique: 9}
	for now, want := range map[Identity]bool{
		{2, 5, 9}: true, {2, 5, 0}: true, {2, 0, 9}: true,
		{2, 5, 8}: false, {2, 6, 9}: false, {3, 5, 9}: false, {2, 0, 0}: false,
	} {
		if got := now.Same(recorded); got != want {
			t.Errorf("%+v: Same = %v", now, got)
		}
	}
}

func TestHandleWithoutAPidfdSparesAnotherProcess(t *testing.T) {
	k, pid := Linux{Pidfds: func() bool { return false }}, startCat(t).Process.Pid
	for name, change := range map[string]func(*linuxHandle){
		"its PID was recycled": func(h *linuxHandle) { h.id.Start-- },
		"it was closed":        (*linuxHandle).Close,
	} {
		h, err := k.Open(pid)
		if err != nil || h.Gone() {
			t.Fatalf("Open = %+v, %v", h, err)
		}
		change(h.(*linuxHandle))
		if err := h.Signal(Cont); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("%s: Signal = %v", name, err)
		}
	}
}

// stolenChild was reaped by another, and takes any signal.
type stolenChild struct{ Child }

func (stolenChild) Identity() Identity          { return Identity{} }
func (stolenChild) Peek() (Status, bool, error) { return UnknownStatus, false, syscall.ECHILD }
func (stolenChild) Signal(Signal) error         { return nil }

func TestGuardSendsNothingToAChildThatWasReaped(t *testing.T) {
	if err := NewGuard(stolenChild{}).Signal(Cont); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("Signal = %v", err)
	}
}

func TestKeeperForgetsAChildWhenItReapsIt(t *testing.T) {
	r, pid := &Subreaper{Leader: &Guard{}}, startCat(t).Process.Pid
	if err := r.child(pid).Signal(Kill); err != nil {
		t.Fatal(err)
	}
	_, _ = (&linuxChild{fd: -1, id: Identity{PID: pid}}).waitid(0)
	if r.Reap(); len(r.adopted) > 0 {
		t.Error("the handle would pass to the next child with the PID")
	}
}

func TestMarkersAreNeverLostInAnExec(t *testing.T) {
	const again = `exec /bin/sh -c "$0" "$0"`
	cmd := exec.Command("/bin/sh", "-c", again, again)
	for i := range 5000 {
		cmd.Env = append(cmd.Env, fmt.Sprintf("VARIABLE_%d=value", i))
	}
	cmd.Env = append(cmd.Env, MarkerEnv+"=a.1")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }()
	for i := range 1500 {
		if got, err := Native().Markers(cmd.Process.Pid); err == nil && len(got) != 1 {
			t.Fatalf("read %d found %v", i, got)
		}
	}
}
