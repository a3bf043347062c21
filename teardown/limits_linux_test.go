package teardown

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/acpdrive/acpdrive/teardown/internal/meter"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

const mib = 1 << 20

// The helper "use" does as its arguments say, prints its PID and lingers.
func init() {
	helpers["use"] = func() {
		mapped := func(fd, size, flags int, touch bool) {
			memory, err := unix.Mmap(fd, 0, size*mib, unix.PROT_READ|unix.PROT_WRITE, flags)
			if err != nil {
				panic(err)
			}
			for i := 0; touch && i < len(memory); i += 4096 {
				memory[i] = 1
			}
		}
		for _, arg := range os.Args[1:] {
			verb, number, _ := strings.Cut(arg, "=")
			n, _ := strconv.Atoi(number)
			switch verb {
			case "hold":
				mapped(-1, n, unix.MAP_ANON|unix.MAP_PRIVATE, true)
			case "reserve":
				mapped(-1, n, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE, false)
			case "share": // its stdin
				mapped(0, n, unix.MAP_SHARED, true)
			case "burn":
				for used := time.Duration(0); used < time.Duration(n)*time.Millisecond; {
					used, _ = proc.NativeGauge{}.Clock(os.Getpid())
				}
			case "listen":
				l, err := net.Listen("tcp", "127.0.0.1:0")
				if err != nil {
					panic(err)
				}
				defer l.Close()
				fmt.Println(l.Addr().(*net.TCPAddr).Port)
			case "vfork":
				vforkAndStay([]byte("vforked\n"))
			case "exit":
				return
			}
		}
		fmt.Println(os.Getpid())
		_, _ = io.Copy(os.Stdout, os.Stderr)
	}
}

// vforkAndStay has a child print text, and stay between vfork and exec. The child
// has the caller's stack and no runtime, so it makes only raw system calls.
//
//go:norace
func vforkAndStay(text []byte) {
	if pid, _, _ := syscall.RawSyscall(unix.SYS_CLONE, unix.CLONE_VM|unix.CLONE_VFORK|uintptr(unix.SIGCHLD), 0, 0); pid == 0 {
		_, _, _ = syscall.RawSyscall(unix.SYS_WRITE, 1, uintptr(unsafe.Pointer(&text[0])), uintptr(len(text)))
		for {
			_, _, _ = syscall.RawSyscall(unix.SYS_PPOLL, 0, 0, 0)
		}
	}
}

// limited is a shell in which $USE runs the helper "use".
type limited struct {
	*shell
	kills chan LimitKill
}

func startLimited(t *testing.T, script string, limits Limits, within *Process, opts Options) limited {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := sh(script)
	cmd.Env, cmd.Limits, cmd.Within = append(os.Environ(), helperEnv+"=use", "USE="+self), limits, within
	kills := make(chan LimitKill, 100)
	opts.OnLimit = func(k LimitKill) { kills <- k }
	return limited{startOn(t, native, cmd, opts), kills}
}

func (l limited) nextKill() LimitKill {
	l.t.Helper()
	select {
	case k := <-l.kills:
		return k
	case <-time.After(timeout):
		l.t.Fatal("timed out waiting for a kill")
		return LimitKill{}
	}
}

// skipTo reads lines until one is want.
func (l limited) skipTo(want string) {
	l.t.Helper()
	for l.line() != want {
	}
}

func (l limited) members() []Member {
	l.t.Helper()
	members, err := l.Members()
	if err != nil {
		l.t.Fatal(err)
	}
	return members
}

func (l limited) member(pid int) Member {
	l.t.Helper()
	members := l.members()
	i := slices.IndexFunc(members, func(m Member) bool { return m.PID == pid })
	if i < 0 {
		l.t.Fatalf("pid %d is not among %v", pid, members)
	}
	return members[i]
}

func (l limited) wantMembers(pids ...int) {
	l.t.Helper()
	var got []int
	for _, m := range l.members() {
		got = append(got, m.PID)
	}
	equal(l.t, slices.Sorted(slices.Values(pids)), slices.Sorted(slices.Values(got)))
}

func (l limited) wantEndedBy(kind LimitKind) Report {
	l.t.Helper()
	await(l.t, "the end of the tree", l.Done())
	report := l.stop()
	e, ok := errors.AsType[*LimitError](l.LimitErr())
	if !ok || e.Kill.Limit != kind || !e.Kill.Tree {
		l.t.Fatalf("LimitErr = %v, want the %s limit", l.LimitErr(), kind)
	}
	equal(l.t, e.Kill, report.LimitKills[len(report.LimitKills)-1])
	return report
}

func between[T int64 | float64](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s is %v, want %v to %v", what, got, least, most)
	}
}

func TestLeaderSurvivesItsLargestTool(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		s := startLimited(t, `exec 3<&2; $USE hold=10 & (exec $USE hold=200 >/dev/null) & wait $! 2>/dev/null; echo status $?; `+linger,
			Limits{MemoryBytes: 150 * mib}, nil, opts)
		kill := s.nextKill()
		s.skipTo("status 137")
		equal(t, LimitKill{Limit: LimitMemory, Max: 150 * mib, Used: kill.Used, PID: kill.PID, Name: kill.Name, MemoryBytes: kill.MemoryBytes}, kill)
		between(t, "the tree's memory", kill.Used, 150*mib, 350*mib)
		between(t, "the victim's memory", kill.MemoryBytes, 60*mib, kill.Used)
		equal(t, 2, len(s.members()))
		report := s.stop()
		equal(t, []LimitKill{kill}, report.LimitKills)
		equal(t, Signal{PID: kill.PID, Name: "SIGKILL"}, s.sent()[0])
		equal(t, nil, s.LimitErr())
		contains(t, s.logged(), "WARN", "memory limit of 150 MiB passed: killed pid "+strconv.Itoa(kill.PID))
	})
}

func TestLeaderThatIsLargestEndsTheTree(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		s := startLimited(t, daemon+stubbornChild+`exec $USE hold=200`, Limits{MemoryBytes: 100 * mib}, nil, opts)
		report := s.wantEndedBy(LimitMemory)
		equal(t, s.PID(), report.LimitKills[0].PID)
		equal(t, byKill, report.Exit)
	})
}

func TestWrapperThatFailsWithItsChildWasEndedByTheLimit(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		startLimited(t, `$USE hold=200; exit 1`, Limits{MemoryBytes: 100 * mib}, nil, opts).wantEndedBy(LimitMemory)

		s := startLimited(t, `$USE hold=200; exit 0`, Limits{MemoryBytes: 100 * mib}, nil, opts)
		await(t, "the exit", s.Done())
		equal(t, 1, len(s.stop().LimitKills))
		equal(t, nil, s.LimitErr())
	})
}

func TestTooManyProcessesEndTheTree(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		s := startLimited(t, `$USE & `+inGroup+`echo $$; read _; `+daemon+linger, Limits{Processes: 3}, nil, opts)
		s.ready(3)
		equal(t, 3, len(s.members())) // with more threads than that
		equal(t, nil, s.LimitErr())
		s.stdin.Close()
		between(t, "the count", s.wantEndedBy(LimitProcesses).LimitKills[0].Used, 4, 5)
	})
}

func TestOrphansCountTowardsTheLimit(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		orphan := `(setsid $USE hold=200 >/dev/null &); `
		if opts.Keeper {
			orphan = `(setsid env -i ` + helperEnv + `=use $USE hold=200 >/dev/null &); `
		}
		s := startLimited(t, orphan+linger, Limits{MemoryBytes: 100 * mib}, nil, opts)
		equal(t, false, s.nextKill().Tree)
		s.ready(1)
		s.wantLingering()
	})
}

func TestTreesWithinAnotherShareItsLimit(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		host := startLimited(t, `exec $USE hold=100`, Limits{MemoryBytes: 260 * mib, Processes: 3}, nil, opts)
		host.ready(1)
		guest := startLimited(t, `exec $USE hold=200`, Limits{}, host.Process, opts) // alone, it would fit
		equal(t, guest.PID(), host.nextKill().PID)
		await(t, "the guest's end", guest.Done())
		equal(t, byKill, guest.stop().Exit)
		host.wantLingering()

		crowd := startLimited(t, inGroup+inGroup+linger, Limits{}, host.Process, opts)
		host.wantEndedBy(LimitProcesses)
		await(t, "the guest's end", crowd.Done())
		crowd.stop()

		if _, err := Start(Command{Path: "true", Within: host.Process}, nil); err == nil {
			t.Error("a tree was started within one that has ended")
		}
	})
}

func TestSharedPagesCountOnceAndReservationsNotAtAll(t *testing.T) {
	fd, err := unix.MemfdCreate("shared", unix.MFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	if err := unix.Ftruncate(fd, 120*mib); err != nil {
		t.Fatal(err)
	}
	sharer := fmt.Sprintf(`$USE reserve=1000 share=120 <>/proc/%d/fd/%d & `, os.Getpid(), fd)
	// The last tool's death shows that the limit was checked with all sharers alive.
	s := startLimited(t, strings.Repeat(sharer, 4)+`echo $$; read _; $USE hold=400 >/dev/null & `+linger, Limits{MemoryBytes: 350 * mib}, nil, Options{})
	sharers := s.ready(5)
	between(t, "the peak", s.Resources().PeakMemoryBytes, 120*mib, 260*mib)
	s.stdin.Close()
	if kill := s.nextKill(); slices.Contains(sharers, kill.PID) {
		t.Errorf("a sharer was killed: %v", kill)
	}
	for _, pid := range sharers {
		s.member(pid)
	}
}

func TestChildOfVforkDoesNotDoubleItsParent(t *testing.T) {
	s := startLimited(t, `exec $USE hold=100 vfork`, Limits{}, nil, Options{TermGrace: -1})
	s.skipTo("vforked")
	members := s.members()
	equal(t, 2, len(members))
	equal(t, 0, members[len(members)-1].MemoryBytes)
	between(t, "the peak", s.Resources().PeakMemoryBytes, 100*mib, 190*mib)
}

func TestResourcesCoverTheWholeTree(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		// One tool has been reaped, one is an orphan, one still runs, and one is a guest.
		s := startLimited(t, `$USE burn=200 exit; (setsid $USE burn=200 hold=60 &); $USE burn=200 hold=60 & `+linger, Limits{}, nil, opts)
		guest := startLimited(t, `exec $USE burn=200 hold=60`, Limits{}, s.Process, opts)
		s.ready(3)
		guest.ready(1)
		live := s.Resources()
		equal(t, true, live.Partial)
		between(t, "the guest's CPU", guest.stop().Resources.CPUSeconds, 0.19, live.CPUSeconds/2)
		used := s.stop().Resources
		between(t, "the CPU time", used.CPUSeconds, 0.72, live.CPUSeconds*1.2+0.1)
		between(t, "the live CPU time", live.CPUSeconds, 0.70, used.CPUSeconds)
		between(t, "the peak", used.PeakMemoryBytes, 180*mib, 300*mib)
		equal(t, !opts.Keeper, used.Partial)
		equal(t, "", used.Problem)
	})
}

func TestPeakIsNotTheHosts(t *testing.T) {
	ballast, err := unix.Mmap(-1, 0, 100*mib, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_POPULATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(ballast) }()
	inBothModes(t, func(t *testing.T, opts Options) {
		opts.ExitGrace = never
		s := startLimited(t, untilHangup, Limits{}, nil, opts)
		s.ready(1)
		between(t, "the peak", s.stop().Resources.PeakMemoryBytes, 1, 10*mib)
	})
}

// blindSystem never samples, as if everything happened between two samples.
func blindSystem() *system {
	s := newSystem(proc.Native())
	s.sampler = meter.New(s.Kernel, blindGauge{})
	return s
}

type blindGauge struct{ proc.NativeGauge }

func (blindGauge) Usage(int) (proc.Usage, error) { return proc.Usage{}, syscall.EIO }

func TestTheKernelCountsWhatNoSampleSaw(t *testing.T) {
	cmd := helperCommand("use", "hold=150", "burn=200", "exit")
	cmd.Hangup = func() {}
	s := startOn(t, blindSystem(), cmd, Options{Keeper: true, ExitGrace: never})
	used := s.stop().Resources
	between(t, "the peak", used.PeakMemoryBytes, 140*mib, 250*mib)
	between(t, "the CPU time", used.CPUSeconds, 0.2, 10)
	contains(t, used.Problem, "input/output error")
}

func TestLimitThatCannotBeEnforcedIsAnError(t *testing.T) {
	start := func(sys *system, limits Limits) string {
		_, err := sys.start(Command{Path: "true", Limits: limits}, (*Options)(nil).withDefaults())
		return fmt.Sprint(err)
	}
	contains(t, start(blindSystem(), Limits{MemoryBytes: mib}), "limits cannot be enforced")
	contains(t, start(blindSystem(), Limits{Processes: 1}), "limits cannot be enforced")
	contains(t, start(native, Limits{MemoryBytes: -1}), "negative")
	contains(t, start(native, Limits{Processes: -1}), "negative")
	contains(t, start(native, Limits{Cgroup: t.TempDir()}), "not a cgroup v2 folder")
}
