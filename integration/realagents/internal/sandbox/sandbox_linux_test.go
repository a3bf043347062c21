package sandbox_test

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/integration/realagents/internal/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	if file := os.Getenv("SANDBOX_TEST_VIEW"); file != "" {
		if err := writeView(file); err != nil {
			panic(err)
		}
		os.Exit(7)
	}
	os.Exit(m.Run())
}

// view is what a command finds around it.
type view struct {
	Inside       bool
	Secret       string
	HomeIsShared bool
	Reachable    []string // interfaces that are up
	Before       []sandbox.Process
	SeesDaemon   bool
}

func writeView(file string) error {
	v := view{
		Inside:       sandbox.Inside(),
		Secret:       os.Getenv("SECRET"),
		HomeIsShared: os.Getenv("HOME") == os.Getenv("OUTER_HOME"),
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			v.Reachable = append(v.Reachable, i.Name)
		}
	}
	if v.Before, err = sandbox.Others(); err != nil {
		return err
	}
	// A daemon that no scan would tie to us: another session, no parent, no environment.
	daemon := exec.Command("/bin/sh", "-c", "/bin/sleep 600 &")
	daemon.Env, daemon.SysProcAttr = []string{}, &syscall.SysProcAttr{Setsid: true}
	if err := daemon.Run(); err != nil {
		return err
	}
	after, err := sandbox.Others()
	if err != nil {
		return err
	}
	v.SeesDaemon = slices.ContainsFunc(after, func(p sandbox.Process) bool { return p.Parent == 1 })
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}

func TestCommandIsCutOffAndItsDaemonsAreSeen(t *testing.T) {
	if sandbox.Inside() {
		t.Fatal("Inside is true outside")
	}
	t.Setenv("ACPDRIVE_NODE_MODULES", t.TempDir())
	t.Setenv("SECRET", "must not get in")
	file := filepath.Join(t.TempDir(), "view.json")
	code, err := sandbox.Run([]string{os.Args[0]}, "SANDBOX_TEST_VIEW="+file, "OUTER_HOME="+os.Getenv("HOME"), "GORACE=atexit_sleep_ms=0")
	if errors.Is(err, sandbox.ErrUnavailable) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil || code != 7 {
		t.Fatalf("Run = %d, %v; want the command's exit code, 7", code, err)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var got view
	if err := json.Unmarshal(data, &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(view{Inside: true, Reachable: []string{"lo"}, SeesDaemon: true}, got); diff != "" {
		t.Errorf("view from the sandbox (-want +got):\n%s", diff)
	}
}
