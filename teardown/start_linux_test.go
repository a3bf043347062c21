package teardown

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"golang.org/x/sys/unix"
)

func writeProgram(t *testing.T, text string, mode fs.FileMode) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, []byte(text), mode); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestStartErrorsNameTheCause(t *testing.T) {
	closed, _ := pipe(t)
	closed.Close()
	for name, test := range map[string]struct {
		cmd  Command
		is   error
		text string
	}{
		"not in PATH":   {Command{Path: "no-such-agent"}, exec.ErrNotFound, `start "no-such-agent": executable file not found`},
		"missing":       {Command{Path: "/no/such"}, fs.ErrNotExist, `start "/no/such": no such file or directory`},
		"no mode bit":   {Command{Path: writeProgram(t, "#!/bin/sh\n", 0o644)}, fs.ErrPermission, "not executable"},
		"directory":     {Command{Path: "/"}, syscall.EISDIR, "not executable"},
		"no #!":         {Command{Path: writeProgram(t, "echo\n", 0o755)}, syscall.ENOEXEC, "no #! line"},
		"CRLF":          {Command{Path: writeProgram(t, "#!/bin/sh\r\n", 0o755)}, fs.ErrNotExist, "interpreter"},
		"missing Dir":   {Command{Path: "sh", Dir: "/no/such"}, fs.ErrNotExist, `working directory "/no/such"`},
		"file as Dir":   {Command{Path: "sh", Dir: os.DevNull}, syscall.ENOTDIR, "working directory"},
		"NUL":           {Command{Path: "sh", Env: []string{"A=\x00"}}, syscall.EINVAL, "NUL"},
		"huge argument": {Command{Path: "sh", Args: []string{strings.Repeat("a", 33*os.Getpagesize())}}, syscall.E2BIG, "too long"},
		"closed stdin":  {Command{Path: "sh", Stdin: closed}, os.ErrClosed, "closed"},
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(t *testing.T, opts Options) {
				_, err := Start(test.cmd, &opts)
				if !errors.Is(err, test.is) || strings.Contains(err.Error(), "\n") {
					t.Fatalf("got %v, want one line that is %v", err, test.is)
				}
				contains(t, err.Error(), test.text)
				wantNoChild(t)
			})
		})
	}
}

func wantNoChild(t *testing.T) {
	t.Helper()
	if err := unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil); !errors.Is(err, unix.ECHILD) {
		t.Errorf("a child is left: waitid says %v", err)
	}
}

func init() {
	helpers["limited"] = func() {
		resource, want := unix.RLIMIT_NOFILE, syscall.EMFILE
		cmd := Command{Path: "sleep", Args: []string{"600"}}
		if os.Args[1] == "processes" {
			resource, want = unix.RLIMIT_NPROC, syscall.EAGAIN
			if os.Getuid() == 0 { // root has no such limit; the exec as nobody meets it
				cmd.SysProcAttr = asNobody
			}
		}
		_, _, _ = os.Pipe() // Go's poller needs descriptors too
		_ = unix.Setrlimit(resource, &unix.Rlimit{})
		first, err := Start(cmd, nil)
		if err == nil { // the first process of a user is always let in
			var second *Process
			if second, err = Start(cmd, nil); err == nil {
				_, _ = second.Stop(ended())
			}
			_, _ = first.Stop(ended())
		}
		fmt.Println(errors.Is(err, want), err)
	}
}

func asNobody(attr *syscall.SysProcAttr) {
	attr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
}

func TestStartNamesTheLimitItMet(t *testing.T) {
	s := startOn(t, native, helperCommand("limited", "descriptors"), Options{})
	contains(t, s.line(), "true", "descriptor limit", "ulimit -n, is 0")
	s = startOn(t, native, helperCommand("limited", "processes"), Options{})
	contains(t, s.line(), "true", "process limit", "ulimit -u, is 0")
}

func TestStartWaitsOutABusyProgram(t *testing.T) {
	path := writeProgram(t, "#!/bin/sh\necho ran\n", 0o755)
	writer, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	if err := exec.Command(path).Run(); !errors.Is(err, syscall.ETXTBSY) {
		writer.Close()
		t.Skipf("this kernel runs a program that is open for writing: %v", err)
	}
	time.AfterFunc(brief, func() { writer.Close() })
	equal(t, "ran", startOn(t, native, Command{Path: path}, Options{}).line())
}

func TestCommandReachesTheProcessUnchanged(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		dir, _ := filepath.EvalSymlinks(t.TempDir())
		cmd := sh(`echo "$0|$A|$B|$HOME|` + "$" + keeperEnv + `"; pwd; echo $(ls /proc/self/fd); ` + linger)
		cmd.Args = append(cmd.Args, "not \xff UTF-8")
		cmd.Dir, cmd.Env = dir, []string{"A=first", "A=last", "B=\xfe"}
		cmd.SysProcAttr = func(attr *syscall.SysProcAttr) { attr.Setpgid, attr.Setsid = true, false }
		s := startOn(t, native, cmd, opts)
		equal(t, "not \xff UTF-8|last|\xfe||", s.line())
		equal(t, dir, s.line())
		descriptors, _ := exec.Command("sh", "-c", "echo $(ls /proc/self/fd)").Output()
		equal(t, string(descriptors), s.line()+"\n")
		info, err := native.Inspect(s.PID())
		if err != nil || info.Session != s.PID() || info.Group != s.PID() {
			t.Errorf("%d leads no session: %+v, %v", s.PID(), info, err)
		}
	})
}

func TestSysProcAttrApplies(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root may change a child's user")
	}
	inBothModes(t, func(t *testing.T, opts Options) {
		cmd := sh("id -u")
		cmd.Dir, cmd.SysProcAttr = "/", asNobody
		equal(t, "65534", startOn(t, native, cmd, opts).line())
	})
}

func TestRelativePathIsRelativeToTheHost(t *testing.T) {
	t.Chdir(filepath.Dir(writeProgram(t, "#!/bin/sh\necho ran\n", 0o755)))
	equal(t, "ran", startOn(t, native, Command{Path: "./program", Dir: "/"}, Options{}).line())
}

func TestIdleProcessCostsOneGoroutineAndNoThread(t *testing.T) {
	if !proc.Native().(proc.Linux).Pidfds() {
		t.Skip("this kernel has no pidfds")
	}
	const n = 100
	stdin, _ := pipe(t)
	descriptors := func() (open []string) {
		all, _ := filepath.Glob("/proc/self/fd/*")
		for _, fd := range all {
			if target, err := os.Readlink(fd); err == nil {
				open = append(open, target)
			}
		}
		return open
	}
	fds, goroutines, threads := descriptors(), runtime.NumGoroutine(), pprof.Lookup("threadcreate").Count()
	var ps []*Process
	for range n {
		p, err := Start(Command{Path: "cat", Stdin: stdin}, nil)
		if err != nil {
			t.Fatal(err)
		}
		ps = append(ps, p)
	}
	// The count is the whole program's, and takes in a running finalizer or timer.
	if more := runtime.NumGoroutine() - goroutines; more > n+n/10 {
		t.Errorf("%d goroutines for %d processes", more, n)
	}
	if more := pprof.Lookup("threadcreate").Count() - threads; more > n/2 {
		t.Errorf("%d threads for %d processes", more, n)
	}
	if _, err := StopAll(t.Context(), ps...); err != nil {
		t.Fatal(err)
	}
	if now := descriptors(); len(now) > len(fds) { // an earlier test's may have closed meanwhile
		t.Errorf("descriptors before: %q, and after: %q", fds, now)
	}
	wantNoChild(t)
}
