package teardown

import (
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// mac answers macOS's system calls from Linux's /proc, about real processes,
// and adds the quirks that a test asks for.
type mac struct {
	attachErr error // what EVFILT_PROC answers
	earlyNote bool  // NOTE_EXIT comes while the child is not yet waitable
	groupErr  error // what a group signal answers
	status    unix.WaitStatus
	procFault func(*xnuProc) error
}

func (m mac) system() *system { return newSystem(xnuKernel{m}) }

func (m mac) procs() (procs []xnuProc, err error) {
	all, err := readNumbered("/proc")
	for _, e := range all {
		if p, err := m.proc(e.pid); err == nil {
			procs = append(procs, p)
		}
	}
	return append(procs, xnuProc{name: "kernel_task"}), err
}

func (m mac) proc(pid int) (xnuProc, error) {
	stat, err := readStat(pid)
	if err != nil {
		return xnuProc{}, err
	}
	p := xnuProc{pid: pid, parent: stat.parent, group: stat.group, start: stat.start, name: stat.name, exiting: stat.exiting, zombie: stat.dead}
	if p.zombie {
		p.status = max(zombieStatus(pid), m.status)
	}
	if m.procFault != nil {
		err = m.procFault(&p)
	}
	return p, err
}

// zombieStatus reads the last field of /proc/PID/stat.
func zombieStatus(pid int) unix.WaitStatus {
	text, _ := readProc(procPath(pid, "stat"), 1024)
	return unix.WaitStatus(leadingNumber(text[strings.LastIndexByte(string(text), ' ')+1:]))
}

func (mac) session(pid int) (int, error) {
	if stat, err := readStat(pid); err != nil || stat.exiting {
		return 0, syscall.ESRCH
	}
	return unix.Getsid(pid)
}

func (mac) procArgs(pid int) ([]byte, error) {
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

func (m mac) awaitNoteExit(pid int, _ func() bool) (unix.WaitStatus, error) {
	if m.attachErr != nil {
		return 0, m.attachErr
	}
	if m.earlyNote {
		return 0, nil
	}
	err := retryEINTR(func() error { return unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil) })
	return zombieStatus(pid), err
}

func (m mac) kill(pid int, s syscall.Signal) error {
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
	"exit status too large to list": {status: statusTooLarge},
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
			if _, _, err := wait4(s.PID()); !errors.Is(err, syscall.ECHILD) {
				t.Errorf("the leader was not reaped: %v", err)
			}
		})
	}
}

func TestMacFailedSysctlDoesNotGiveUpALiveChild(t *testing.T) {
	var failing atomic.Bool
	m := mac{procFault: func(*xnuProc) error {
		if failing.Load() {
			return syscall.ESRCH
		}
		return nil
	}}
	s := startOn(t, m.system(), sh(linger), Options{})
	s.ready(1)
	failing.Store(true)
	_, exited, err := (&xnuChild{kernel: xnuKernel{m}, id: identity{PID: s.PID()}}).peek()
	failing.Store(false)
	if exited || err != nil {
		t.Errorf("peek = %v, %v", exited, err)
	}
}

func TestMacSignalsNoProcessThatItCannotVerify(t *testing.T) {
	s := startShell(t, linger, Options{})
	s.ready(1)
	var fault func(*xnuProc) error
	k := xnuKernel{mac{procFault: func(p *xnuProc) error { return fault(p) }}}
	fault = func(*xnuProc) error { return nil }
	h, err := k.open(s.PID())
	if err != nil {
		t.Fatal(err)
	}

	fault = func(p *xnuProc) error { p.start++; return nil } // the PID was recycled
	equal(t, true, errors.Is(h.signal(sigKill), syscall.ESRCH))
	equal(t, true, h.gone())
	_, _, err = (&xnuChild{kernel: k, id: h.identity()}).peek()
	equal(t, true, errors.Is(err, syscall.ECHILD))

	fault = func(*xnuProc) error { return syscall.ENOMEM }
	equal(t, true, errors.Is(h.signal(sigKill), syscall.ENOMEM))
	equal(t, false, h.gone())
	s.wantLingering()
}

func TestMacReapEndsAnOrphan(t *testing.T) {
	a := abandon(t, stubbornChild+daemon+linger)
	a.ready(3)
	reapOne(t, mac{}.system(), a.dir, VerdictOrphan)
	a.wantEmpty()
}

func TestMacArgumentIsNeverTakenForAMarker(t *testing.T) {
	const arg, env = markerEnv + "=a.1\x00", "A=b\x00" + markerEnv + "=b.2,c.3\x00"
	for _, test := range []struct {
		args []byte
		want []marker
	}{
		{procArgs2(3, "grep\x00\x00"+arg+env), []marker{"b.2", "c.3"}},
		{procArgs2(2, "retitled\x00\x00\x00\x00"+env), []marker{"b.2", "c.3"}},
		{procArgs2(2, "\x00"+arg), nil},
		{procArgs2(2, "protected\x00"+arg), nil},
		{procArgs2(1<<30, "cut"), nil},
		{nil, nil},
	} {
		equal(t, test.want, parseMarkers(xnuEnviron(test.args)))
	}
}
