package proc

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
)

// startCat starts a child that runs until the test ends.
func startCat(t *testing.T) *exec.Cmd {
	t.Helper()
	cmd := exec.Command("cat")
	stdin, _ := cmd.StdinPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { stdin.Close(); _ = cmd.Wait() })
	return cmd
}

func TestChildrenAreFoundWithoutTheKernelsList(t *testing.T) {
	pid := startCat(t).Process.Pid
	byParent, err := childrenByScan(Native())
	if got := byParent[os.Getpid()]; err != nil || !slices.Equal(got, []int{pid}) {
		t.Errorf("children = %v, %v; want %d", got, err, pid)
	}
}

func TestSiginfoNamesTheChildAndItsSignal(t *testing.T) {
	cmd := startCat(t)
	_ = cmd.Process.Kill()
	info, err := (&linuxChild{fd: -1, id: Identity{PID: cmd.Process.Pid}}).waitid(0)
	if pid, status := childFields(&info); err != nil || pid != cmd.Process.Pid || status != int(syscall.SIGKILL) {
		t.Errorf("got PID %d, status %d, %v", pid, status, err)
	}
	if got := killedBy(40).Signal; got != "signal 40" {
		t.Errorf("a signal without a name is %q", got)
	}
}
