//go:build unix

package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAShellReadsTheCommandForARerunAsItWasGiven(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("bash"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "label"), []byte(`["go"]`), 0o600); err != nil {
		t.Fatal(err)
	}
	own := []string{
		"batch", "--label", "--", "--system-prompt", "--permissions", "--out=it's $(false) *", "label",
		"--env", "A=two\n\tlines, it's \\n \x1b[2J1 \u202e \xff é", "--env", "B=`false`; ~ !",
	}
	agent := []string{"--", "acpdrive", "stub", "--scenario", "permission"}
	c := newClient(t, dir, slices.Concat(own, []string{"--permissions", "deny", "--redo-refused=false"}, agent)...)
	c.Dir = dir
	c.wantExit(0)
	printed := regexp.MustCompile(`every tool allowed:\n  \S+ (.*)\n`).FindStringSubmatch(c.stderr.String())
	if printed == nil {
		t.Fatalf("no command in %s", &c.stderr)
	}
	out, err := exec.CommandContext(t.Context(), "bash", "-c", `printf '%s\0' `+printed[1]).Output()
	want := slices.Concat(own, []string{"--redo-refused", "--permissions", "allow"}, agent, []string{""})
	if diff := cmp.Diff(want, strings.Split(string(out), "\x00")); diff != "" || err != nil {
		t.Errorf("%s: %v\n%s", printed[1], err, diff)
	}
}
