package driver

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

// An agent that closes its output and runs on must not get the long wait.
func TestOnlyAProcessThatIsEndingMayBeExiting(t *testing.T) {
	cmd := exec.Command("cat")
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	pid := cmd.Process.Pid
	running := mayBeExiting(pid)
	_ = input.Close()
	for unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
	}
	unreaped := mayBeExiting(pid)
	_ = cmd.Wait()
	if running || !unreaped || !mayBeExiting(-1) {
		t.Errorf("mayBeExiting is %v while it runs, %v before it is reaped, and %v of no process", running, unreaped, mayBeExiting(-1))
	}
}
