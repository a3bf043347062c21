//go:build unix

package acptemporal

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.temporal.io/sdk/activity"

	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

// claimsFolder gives the test a folder of claims of its own, which is not made yet.
func claimsFolder(t *testing.T) string {
	t.Setenv("TMPDIR", t.TempDir())
	return filepath.Join(os.TempDir(), fmt.Sprint("acpdrive-workspaces-", os.Getuid()))
}

func TestClaimsAreNotKeptWhereOthersCanWrite(t *testing.T) {
	for name, plant := range map[string]func(string) error{
		"a link":       func(path string) error { return os.Symlink(filepath.Dir(path), path) },
		"open to all":  func(path string) error { return errors.Join(os.Mkdir(path, 0o700), os.Chmod(path, 0o777)) },
		"another user": func(path string) error { return errors.Join(os.Mkdir(path, 0o700), os.Chown(path, os.Getuid()+1, -1)) },
	} {
		t.Run(name, func(t *testing.T) {
			folder := claimsFolder(t)
			if err := plant(folder); err != nil {
				t.Skip(err)
			}
			if _, err := newClaim(activity.Info{}, Agent{}, nil); err == nil || !strings.Contains(err.Error(), folder) {
				t.Errorf("newClaim: %v", err)
			}
		})
	}
}

func TestWithoutReceiptsADeadWorkersLiveAgentFailsTheAttempt(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Pause("work")}})
	stub.Command() // its socket needs the short path of the usual temporary folder
	folder, run := claimsFolder(t), serve(t, stub, Agent{Exclusive: true})
	done := make(chan error)
	go func() {
		_, err := run(hello)
		done <- err
	}()
	stub.AwaitMark("work")
	files, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	text, err := os.ReadFile(files[0])
	var record claimRecord
	equal(t, "the claim", nil, errors.Join(err, json.Unmarshal(text, &record)))
	equal(t, "its process", stub.Processes()[0].PID, record.PID)
	stub.Release("work")
	equal(t, "the first attempt", nil, <-done)

	// As if the worker had died instead.
	leave := func(pid int) {
		equal(t, "setup", nil, os.WriteFile(files[0], fmt.Appendf(nil, `{"version":1,"ladderNanoseconds":0,"pid":%d}`, pid), 0o600))
	}
	leave(os.Getpid())
	_, err = run(hello)
	if text := wantFailure(t, err, "Failed", true).Error(); !strings.Contains(text, fmt.Sprint("process ", os.Getpid())) {
		t.Errorf("error = %s", text)
	}
	leave(1 << 30)
	_, err = run(hello)
	equal(t, "once it is gone", nil, err)
}
