package teardown

import (
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"golang.org/x/sys/unix"
)

// mac answers macOS's system calls from Linux's /proc, about real processes,
// and adds the quirks that a test asks for.
type mac struct {
	attachErr error // what EVFILT_PROC answers
	earlyNote bool  // NOTE_EXIT comes while the child is not yet waitable
	groupErr  error // what a group signal answers
	status    unix.WaitStatus
	procFault func(*proc.XNUProc) error
}

func (m mac) system() *system { return newSystem(proc.XNU{XNUCalls: m}) }

func (m mac) Procs() (procs []proc.XNUProc, err error) {
	all, _, err := native.List()
	for _, e := range all {
		if p, err := m.Proc(e.PID); err == nil {
			procs = append(procs, p)
		}
	}
	return append(procs, proc.XNUProc{Name: "kernel_task"}), err
}

func (m mac) Proc(pid int) (proc.XNUProc, error) {
	stat, err := native.Inspect(pid)
	if err != nil {
		return proc.XNUProc{}, err
	}
	p := proc.XNUProc{PID: pid, Parent: stat.Parent, Group: stat.Group, Start: stat.Start, Name: stat.Name, Exiting: exiting(pid), Zombie: stat.Dead}
	if p.Zombie {
		p.Status = max(zombieStatus(pid), m.status)
	}
	if m.procFault != nil {
		err = m.procFault(&p)
	}
	return p, err
}

func zombieStatus(pid int) unix.WaitStatus {
	status, _ := strconv.Atoi(statField(pid, 52))
	return unix.WaitStatus(status)
}

func exiting(pid int) bool {
	const pfExiting = 4
	flags, err := strconv.Atoi(statField(pid, 9))
	return err != nil || flags&pfExiting != 0
}

func (mac) Session(pid int) (int, error) {
	if exiting(pid) {
		return 0, syscall.ESRCH
	}
	return unix.Getsid(pid)
}

func (mac) ProcArgs(pid int) ([]byte, error) {
	args, err := os.ReadFile(procPath(pid, "cmdline"))
	environ, envErr := os.ReadFile(procPath(pid, "environ"))
	if err != nil || envErr != nil || len(args) == 0 {
		return nil, syscall.EINVAL
	}
	return procArgs2(strings.Count(string(args), "\x00"), string(args)+string(environ)), nil
}

func procArgs2(argc int, rest string) []byte {
	return append(binary.NativeEndian.AppendUint32(nil, uint32(argc)), "/bin/program\x00\x00\x00\x00"+rest...)
}

func (m mac) AwaitNoteExit(pid int, _ func() bool) (unix.WaitStatus, error) {
	if m.attachErr != nil {
		return 0, m.attachErr
	}
	if m.earlyNote {
		return 0, nil
	}
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil)
	}
	return zombieStatus(pid), err
}

func (m mac) Kill(pid int, s syscall.Signal) error {
	if pid < 0 && m.groupErr != nil {
		return m.groupErr
	}
	return unix.Kill(pid, s)
}

var macQuirks = map[string]mac{
	"none":                          {},
	"NOTE_EXIT before the exit":     {earlyNote: true},
	"ESRCH on attach":               {attachErr: syscall.ESRCH},
	"no descriptor for the kqueue":  {attachErr: syscall.EMFILE},
	"EPERM for every group signal":  {groupErr: syscall.EPERM},
	"exit status too large to list": {status: 0xffff},
}

func TestMacLadderEndsTheWholeTree(t *testing.T) {
	for name, m := range macQuirks {
		t.Run(name, func(t *testing.T) {
			s := startOn(t, m.system(), sh(stubbornChild+daemon+scrubbedChild+linger), Options{TermGrace: brief})
			s.ready(4)
			equal(t, false, isClosed(s.Exited()))
			report := s.stop()
			equal(t, "SIGTERM", s.sent()[0].Name)
			equal(t, byTerm, report.Exit)
			equal(t, EvidenceScan, report.Evidence)
			equal(t, m.groupErr == nil, report.GroupSignals > 0)
		})
	}
}

func TestMacLeaderThatExitsFirstIsSweptWithNoGroupSignal(t *testing.T) {
	for name, m := range macQuirks {
		t.Run(name, func(t *testing.T) {
			// Only its session, whose number the zombie pins, gives this child away.
			s := startOn(t, m.system(), sh(`env -i sh -c '`+linger+`' & `+untilHangup+"exit 255"), Options{})
			child := s.ready(2)
			s.stdin.Close()
			await(t, "the teardown", s.Done())
			report := s.stop()
			equal(t, ExitStatus{Code: 255}, report.Exit)
			equal(t, 0, report.GroupSignals)
			equal(t, child, pidsOf(report.Swept))
			if _, err := unix.Wait4(s.PID(), nil, unix.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
				t.Errorf("the leader was not reaped: %v", err)
			}
		})
	}
}

func TestMacSignalsNoProcessThatItCannotVerify(t *testing.T) {
	s := startShell(t, linger, Options{})
	s.ready(1)
	var fault func(*proc.XNUProc) error
	k := proc.XNU{XNUCalls: mac{procFault: func(p *proc.XNUProc) error { return fault(p) }}}
	fault = func(*proc.XNUProc) error { return nil }
	h, err := k.Open(s.PID())
	if err != nil {
		t.Fatal(err)
	}

	fault = func(p *proc.XNUProc) error { p.Start++; return nil } // the PID was recycled
	equal(t, true, errors.Is(h.Signal(proc.Kill), syscall.ESRCH))
	equal(t, true, h.Gone())

	fault = func(*proc.XNUProc) error { return syscall.ENOMEM }
	equal(t, true, errors.Is(h.Signal(proc.Kill), syscall.ENOMEM))
	equal(t, false, h.Gone())
	s.wantLingering()
}

func TestMacReapEndsAnOrphan(t *testing.T) {
	a := abandon(t, stubbornChild+daemon+linger)
	a.ready(3)
	reapOne(t, mac{}.system(), a.dir, VerdictOrphan)
	a.wantEmpty()
}
