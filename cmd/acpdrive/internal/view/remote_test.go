//go:build unix

package view

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

func TestARemoteAgentsDiffIsComparedOnlyWithAMountedFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/f", []byte("ours"), 0o600); err != nil {
		t.Fatal(err)
	}
	agent := stubtest.New(t, stubagent.Scenario{}).Connect(&driver.Options{Remote: &driver.Remote{Mounts: []driver.Mount{{Local: dir, Remote: "/far"}}}})
	s, err := agent.NewSession(t.Context(), driver.SessionConfig{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string][]string{
		"/far/f":   {"ours", "overwritten"},
		dir + "/f": {"", "what it replaces cannot be shown: the file is not on this machine"},
	} {
		before, _, remark := textsOf(&acp.Diff{Path: path, NewText: "new"}, s)
		if diff := cmp.Diff(want, []string{before, remark}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}
}
