//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHugeInputsAreRefusedAtTheirLimit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const size = 5 << 30
	huge := filepath.Join(dir, "huge")
	for name, text := range map[string]string{huge: `{"id":`, filepath.Join(dir, "tasks"): "prompt\ngo\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Truncate(huge, size); err != nil { // a hole, which takes no room
		t.Fatal(err)
	}
	for args, limit := range map[string]string{
		"batch --agent stub --out new huge":          "128",
		"batch --agent stub --out new -":             "128",
		"batch --agent stub --out huge tasks":        "832",
		"run --agent stub --mcp-config huge go":      "16",
		"run --agent stub --mcp-config /dev/zero go": "16",
		"run --agent stub --scenario huge go":        "16",
		"run --agent stub --attach - go":             "20",
	} {
		c := newClient(t, dir, strings.Fields(args)...)
		c.Dir, c.Stdin = dir, endless{}
		if c.wantExit(2); !strings.Contains(c.stderr.String(), "over "+limit+" MiB") {
			t.Errorf("%s: %s", args, &c.stderr)
		}
	}
	c := newClient(t, dir, "stub", "--replay", huge)
	if c.wantExit(1); !strings.Contains(c.stderr.String(), "over 512 MiB") {
		t.Errorf("replay: %s", &c.stderr)
	}
	if info, err := os.Stat(huge); err != nil || info.Size() != size {
		t.Errorf("the results file has changed: %v, %v", info, err)
	}
}
