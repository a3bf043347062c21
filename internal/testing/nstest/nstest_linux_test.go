package nstest

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestNextPIDChoosesThePID(t *testing.T) {
	if !Isolate(t) {
		if err := NextPID(500); err == nil {
			t.Error("NextPID worked outside the namespace")
		}
		return
	}
	if os.Getppid() != 1 {
		t.Errorf("parent is %d, want an init", os.Getppid())
	}
	for range 100 { // a new thread may take the number first
		if err := NextPID(500); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("true")
		if err := cmd.Run(); err != nil {
			t.Fatal(err)
		}
		if pid := cmd.Process.Pid; pid >= 500 && pid < 520 {
			return
		}
	}
	t.Error("no process got a PID near 500")
}

func TestInitIsPID1WithItsOwnProc(t *testing.T) {
	if !IsolateAsInit(t) {
		return
	}
	if self, err := os.Readlink("/proc/self"); self != "1" {
		t.Errorf("/proc/self is %q, %v; want 1", self, err)
	}
}

func TestFailureInsideFailsOutside(t *testing.T) {
	const env = "NSTEST_FAIL"
	if os.Getenv(env) != "" {
		if Isolate(t) {
			t.Error("planted failure")
		}
		return
	}
	t.Setenv(env, "1")
	out, err := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$").CombinedOutput()
	if strings.Contains(string(out), "--- SKIP") {
		t.Skipf("%s", out)
	}
	if err == nil || !strings.Contains(string(out), "planted failure") {
		t.Errorf("got %v, want the planted failure:\n%s", err, out)
	}
}
