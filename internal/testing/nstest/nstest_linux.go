package nstest

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	stageEnv    = "ACPDRIVE_NSTEST"
	exitRefused = 77
	lastPIDFile = "/proc/sys/kernel/ns_last_pid"
)

// Isolate runs t again in a new PID namespace, below an init that reaps
// orphans, and reports whether the caller is that second run:
//
//	if !nstest.Isolate(t) {
//		return
//	}
//
// The first run passes, fails or skips as the second did, and logs its output.
func Isolate(t *testing.T) bool {
	t.Helper()
	inside := IsolateAsInit(t)
	if inside && os.Getpid() == 1 {
		os.Exit(superviseTest(t))
	}
	return inside
}

// IsolateAsInit is Isolate with the test itself as PID 1, so that every orphan
// stays its zombie.
func IsolateAsInit(t *testing.T) bool {
	t.Helper()
	if os.Getenv(stageEnv) != t.Name() {
		rerun(t)
		return false
	}
	if os.Getpid() == 1 {
		if err := setUp(); err != nil {
			fmt.Println(err)
			os.Exit(exitRefused)
		}
	}
	return true
}

func setUp() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	return unix.Access(lastPIDFile, unix.W_OK)
}

// superviseTest runs the test as a child, reaps everything, and returns the
// test's exit code.
func superviseTest(t *testing.T) int {
	test, err := syscall.ForkExec("/proc/self/exe", os.Args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		t.Fatal(err)
	}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			t.Fatal(err)
		}
		if pid == test {
			if status.ExitStatus() == 0 {
				syscall.Exit(0) // package testing forbids os.Exit(0)
			}
			return 1
		}
	}
}

func rerun(t *testing.T) {
	t.Helper()
	// Pdeathsig follows the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var output bytes.Buffer
	cmd := command(t, &output)
	err := cmd.Start()
	if err != nil {
		cmd = command(t, &output)
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
		err = cmd.Start()
	}
	if err != nil {
		refused(t, err.Error())
	}
	err = cmd.Wait()
	switch text := output.String(); {
	case cmd.ProcessState.ExitCode() == exitRefused:
		refused(t, text)
	case err == nil && strings.Contains(text, "--- SKIP: "+t.Name()+" "):
		t.Skipf("in its PID namespace:\n%s", text)
	case err == nil && strings.Contains(text, "--- PASS: "+t.Name()+" "):
		t.Logf("in its PID namespace:\n%s", text)
	default:
		t.Fatalf("in its PID namespace: %v\n%s", err, text)
	}
}

func command(t *testing.T, output *bytes.Buffer) *exec.Cmd {
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run="+strings.Join(levels, "/"))
	cmd.Args[0] = os.Args[0]
	if deadline, ok := t.Deadline(); ok {
		// The inner run gives up first, so that its stacks are seen.
		cmd.Args = append(cmd.Args, "-test.timeout="+(time.Until(deadline)*9/10).String())
	}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.short" {
			cmd.Args = append(cmd.Args, "-"+f.Name+"="+f.Value.String())
		}
	})
	cmd.Env = append(os.Environ(), stageEnv+"="+t.Name(), "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	return cmd
}

func refused(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("a PID namespace was refused, and CI may not skip: %s", reason)
	}
	t.Skipf("a PID namespace was refused: %s", reason)
}

// NextPID makes pid, or the first free number after it, the next that a process
// or a thread gets. It refuses to work outside the namespace.
func NextPID(pid int) error {
	if os.Getenv(stageEnv) == "" {
		return errors.New("nstest.NextPID: not in a private PID namespace")
	}
	return os.WriteFile(lastPIDFile, []byte(strconv.Itoa(pid-1)), 0)
}
