package sandbox

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/acpdrive/acpdrive/integration/realagents/internal/mockmodel"
)

// initName is the argv[0] of a sandbox's first process.
const initName = "acpdrive-sandbox-init"

// Init must come first in the main function of a program that calls [Run],
// which starts that program again as the sandbox's first process. There Init
// serves the mock model, runs the command, reaps orphans and never returns.
// Anywhere else it does nothing.
func Init() {
	if os.Args[0] != initName || os.Getpid() != 1 {
		return
	}
	signals := catchSignals()
	failure := os.NewFile(3, "failure")
	if err := prepare(); err != nil {
		_, _ = fmt.Fprint(failure, err)
		os.Exit(1)
	}
	_ = failure.Close()

	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(127)
	}
	go relay(signals, cmd.Process)
	for {
		var status syscall.WaitStatus
		if pid, _ := syscall.Wait4(-1, &status, 0, nil); pid == cmd.Process.Pid {
			os.Exit(exitCode(status))
		}
	}
}

func prepare() error {
	// Private first, or the new /proc would spread to the host's mounts.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring loopback up: %w", err)
	}
	listener, err := net.Listen("tcp", modelAddress)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: mockmodel.Handler(), ReadHeaderTimeout: time.Minute}
	go func() { fmt.Fprintln(os.Stderr, "sandbox: mock model:", server.Serve(listener)) }()
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err == nil {
		request.SetUint16(unix.IFF_UP)
		err = unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
	}
	return errors.Join(err, unix.Close(fd))
}
