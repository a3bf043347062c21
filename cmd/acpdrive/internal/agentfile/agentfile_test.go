package agentfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/agentfile"
)

func agents(t *testing.T, dir, text string) (map[string]agentfile.Agent, error) {
	path := filepath.Join(dir, "agents.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := agentfile.Read(path)
	all := map[string]agentfile.Agent{}
	for _, name := range file.Names() {
		agent, err := file.Agent(name)
		if err != nil {
			return nil, err
		}
		all[name] = *agent
	}
	return all, err
}

// The sample stands for the files that users have. Never edit it: add another.
func TestFilesOfVersion1OpenHoweverTheyWereSaved(t *testing.T) {
	t.Setenv("SAMPLE_KEY", "k")
	t.Setenv("HOME", "/home/u")
	t.Setenv("USERPROFILE", "/home/u")
	data, err := os.ReadFile("testdata/agents-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	sample, dir := string(data), t.TempDir()
	want := map[string]agentfile.Agent{
		"mine": {
			Command: []string{filepath.Join(dir, "bin", "agent"), "--port", "80", "/home/u/notes"},
			Flags:   []string{"--env", "KEY=k", "--env", "LOG=warn", "--timeout", "10m"},
		},
		"careful": {Base: "claude", Flags: []string{"--mode", "plan"}},
		"codex":   {Base: "codex", Flags: []string{"--option", "reasoning_effort=high"}},
	}
	for name, text := range map[string]string{
		"as it is":    sample,
		"BOM, CRLF":   "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"letter case": strings.NewReplacer(`"agents"`, `"Agents"`, `"mine"`, `"Mine"`, `"flags"`, `"FLAGS"`, `"claude"`, `"Claude"`).Replace(sample),
		"no version":  strings.Replace(sample, `"version": 1,`, "", 1),
	} {
		got, err := agents(t, dir, text)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestAMistakeIsNamedAndNoSecretQuoted(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 2, "new": 1}`:                             "needs a later release",
		`{"mine": {"command": "x"}}`:                           `unknown key "mine"`,
		`[]`:                                                   "must be a JSON object",
		`{"agents": {"a": {}, "A": {}}}`:                       `"a" appears twice`,
		`{"agents": {"a": {"comand": "x"}}}`:                   `agent "a": unknown key "comand"`,
		`{"agents": {"a": {"flags": "--env K=s3cret"}}}`:       `"flags" has a value of the wrong type`,
		`{"agents": {"a": {"command": "x", "agent": "y"}}}`:    "not both",
		`{"agents": {"a": {"args": ["x"]}}}`:                   `needs a "command"`,
		`{"agents": {"a": {"env": {"K": "${SAMPLE_UNSET}"}}}}`: "SAMPLE_UNSET is not set",
		"{\"agents\": {\"a\": {\n\"env\": {\"K\": s3cret}}}}":  "line 2",
	} {
		_, err := agents(t, t.TempDir(), text)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "agents.json") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
