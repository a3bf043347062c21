package realagents

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestRecordedTurnReplaysToTheSameResult(t *testing.T) {
	forEachVersion(t, func(t *testing.T, s subject) {
		// Each turn has a workspace of its own, which the replay must follow.
		turn := func(cmd driver.Command, record string) string {
			// This is also where the agents that lack v2 are asked for it, and fall back.
			opts, version := driver.Options{Record: record, Protocol: 2}, max(s.protocol, 1)
			if s.name == claude.name || s.name == codex.name {
				opts.Protocol = version
			}
			agent := start(t, cmd, opts)
			if got := agent.ProtocolVersion(); got != version {
				t.Fatalf("ProtocolVersion = %d, want %d", got, version)
			}
			session := open(t, agent, driver.SessionConfig{Permission: driver.AllowAll()})
			result := run(t, session, compute)
			wantOneCall(t, result, acp.ToolExecute)
			report, err := agent.Shutdown(bounded(t))
			check(t, err)
			if record == "" && !report.Exit.Success() {
				t.Errorf("the replay %v", report.Exit)
			}
			text, err := json.MarshalIndent(result, "", " ")
			check(t, err)
			return strings.ReplaceAll(string(text), session.Dir(), "WORKSPACE")
		}

		record := filepath.Join(t.TempDir(), "turn.jsonl")
		cmd := s.mocked(t)
		recorded := turn(cmd, record)
		replayed := turn(driver.Command{Path: os.Args[0], Args: []string{"stubagent", "--replay", record}}, "")
		if diff := cmp.Diff(recorded, replayed); diff != "" {
			t.Errorf("result (-recorded +replayed):\n%s", diff)
		}
	})
}
