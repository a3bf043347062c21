package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
)

// ErrUnavailable means that this machine cannot make the sandbox, or that the
// agents are not installed. The command has not run.
var ErrUnavailable = errors.New("no sandbox for real agents")

// Run runs argv in a new sandbox, with this process's standard streams and
// directory, and returns its exit code. The npm agents are on its PATH and
// set up for the mock model; env is added to its environment. The calling
// program must call [Init] first.
func Run(argv []string, env ...string) (code int, err error) {
	modules := os.Getenv("ACPDRIVE_NODE_MODULES")
	if modules == "" {
		return 0, fmt.Errorf("%w: ACPDRIVE_NODE_MODULES is not set (see scripts/install-agents)", ErrUnavailable)
	}
	home, err := os.MkdirTemp("", "acpdrive-home-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()
	base, err := Furnish(home, Quiet, Mocked, Setup{Env: []string{
		"ACPDRIVE_NODE_MODULES=" + modules,
		"PATH=" + filepath.Join(modules, ".bin") + ":" + os.Getenv("PATH"),
	}})
	if err != nil {
		return 0, err
	}

	cmd := exec.Command("/proc/self/exe", argv...)
	cmd.Args[0] = initName
	cmd.Env = append(base, env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = namespaces()

	// Pdeathsig follows the thread that starts the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	signals := catchSignals()
	defer func() { signal.Stop(signals); close(signals) }()
	if err := start(cmd); err != nil {
		return 0, err
	}
	go relay(signals, cmd.Process)
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	}
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return exitCode(status), nil
}

func namespaces() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS,
		Pdeathsig:  syscall.SIGKILL,
	}
	if os.Geteuid() != 0 {
		attr.Cloneflags |= syscall.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return attr
}

// start starts the sandbox's first process and waits until it has furnished
// the namespaces. Some systems grant them and then refuse the mounts.
func start(cmd *exec.Cmd) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	cmd.ExtraFiles = []*os.File{w}
	err = cmd.Start()
	_ = w.Close()
	if err != nil {
		return fmt.Errorf("%w: make namespaces: %w", ErrUnavailable, err)
	}
	if why, _ := io.ReadAll(r); len(why) > 0 {
		_ = cmd.Wait()
		return fmt.Errorf("%w: %s", ErrUnavailable, why)
	}
	return nil
}

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	return signals
}

// relay passes SIGTERM on. A terminal sends the other two to the command
// itself, which must not see one Ctrl-C as several.
func relay(signals <-chan os.Signal, to *os.Process) {
	for sig := range signals {
		if sig == syscall.SIGTERM {
			_ = to.Signal(sig)
		}
	}
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
