package stubagent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/stubagent/internal/control"
)

// Child starts an idle process and waits until that has set up its signal
// handling. Its PID is then ${child}. The stub never ends a child. By default
// the child is in the stub's process group and dies of SIGTERM.
//
// A stub in memory cannot run this step.
type Child struct {
	// Stubborn makes the child ignore SIGTERM and SIGHUP.
	Stubborn bool
	// Setsid starts the child in a new session. On Windows it is detached.
	Setsid bool
	// Setpgid starts the child in a new process group, in the stub's session.
	Setpgid bool
	// HoldPipes gives the child the stub's standard output and standard error,
	// so they stay open. Except on Windows it gets standard input too.
	HoldPipes bool
	// Orphan starts the child through a process that exits, as a daemon is started.
	Orphan bool
	// ClearEnv gives the child none of the stub's environment.
	ClearEnv bool
	// Lifetime is how long the child runs before it exits. Zero means ten minutes.
	Lifetime time.Duration
}

func (c Child) check() error {
	if c.Setsid && c.Setpgid {
		return errors.New(`give "setsid" or "setpgid", not both`)
	}
	return nil
}

func (c Child) run(s *script) error {
	if s.options.startChild == nil {
		return errors.New("start child: a stub in memory cannot have children")
	}
	pid, err := s.options.startChild(c)
	if err != nil {
		return fmt.Errorf("start child: %w", err)
	}
	s.kept["child"] = encode(strconv.Itoa(pid))
	return nil
}

// start runs this program again as the child. args are those given to Main,
// and input is the stub's.
func (c Child) start(socket string, args []string, input *os.File) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	split := len(os.Args) - len(args)
	if split < 1 || !slices.Equal(os.Args[split:], args) {
		return 0, errors.New("the arguments of Main are not the end of os.Args")
	}
	spec, err := json.Marshal(c)
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, append(slices.Clone(os.Args[1:split]), "--child", string(spec))...)
	if socket != "" {
		cmd.Args = append(cmd.Args, "--control", socket)
	}
	if c.ClearEnv {
		cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	}
	if c.HoldPipes {
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	}
	c.configure(cmd, input)
	// The child reports on its standard input, the one stream that is free on
	// every platform.
	report, reportEnd, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer report.Close()
	cmd.Stdin = reportEnd
	err = cmd.Start()
	if reportEnd.Close(); err != nil {
		return 0, err
	}
	var pid int
	if _, err := fmt.Fscanln(report, &pid); err != nil {
		return 0, errors.Join(errors.New("it ended before it was ready"), cmd.Wait())
	}
	if c.Orphan {
		return pid, cmd.Wait()
	}
	go func() { _ = cmd.Wait() }() // only so that it leaves no zombie
	return pid, nil
}

func runAsChild(f flags, args []string) error {
	var c Child
	if err := json.Unmarshal([]byte(f.child), &c); err != nil {
		return err
	}
	if c.Orphan {
		// This process has made the session or the group; its child joins that.
		c.Orphan, c.Setsid, c.Setpgid = false, false, false
		pid, err := c.start(f.control, args, inheritedInput(c))
		if err == nil {
			_, err = fmt.Fprintln(os.Stdin, pid)
		}
		return err
	}
	terminated := make(chan os.Signal, 1)
	if c.Stubborn {
		signal.Ignore(syscall.SIGTERM, syscall.SIGHUP)
	} else {
		signal.Notify(terminated, syscall.SIGTERM)
	}
	watcher, err := control.Dial(f.control, control.Child, onHangUp)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(os.Stdin, os.Getpid()); err != nil {
		return err
	}
	select {
	case <-terminated:
		watcher.Report(control.Terminated, nil)
		signal.Stop(terminated)
		signalSelf(syscall.SIGTERM)
	case <-time.After(cmp.Or(c.Lifetime, 10*time.Minute)):
	}
	return nil
}
