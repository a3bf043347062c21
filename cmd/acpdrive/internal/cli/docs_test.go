//go:build unix

package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func manual(t *testing.T) string {
	text, err := os.ReadFile("../../../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// manualBlocks returns the manual's fenced blocks in a language.
func manualBlocks(t *testing.T, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(manual(t), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("the manual has no %s block", language)
	}
	return blocks
}

func TestManualsCommandsRun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// The stub stands in for each real agent, if that is given the right arguments.
	script := "printf %s \"$1\" > mcp.json\n"
	for program, args := range map[string]string{"claude-agent-acp": "", "codex-acp": "", "gemini": "--acp", "opencode": "acp", "notes-server": ""} {
		script += `printf '#!/bin/sh\n[ "$*" = "` + args + `" ] && exec acpdrive stub\n' > ` + program + "; chmod +x " + program + "\n"
	}
	bash := exec.CommandContext(t.Context(), "bash", "-euxo", "pipefail", "-c", script+strings.Join(manualBlocks(t, "sh"), ""), "bash", manualBlocks(t, "json")[0])
	bash.Dir = dir
	bash.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"), "HOME="+dir, "ACPDRIVE_STATE_DIR="+filepath.Join(dir, "state"))
	var trace strings.Builder
	bash.Stderr = &trace
	out, err := bash.Output()
	if err != nil {
		t.Fatalf("%v:\n%s", err, &trace)
	}
	varying := regexp.MustCompile(`"pid":\d+|"evidence":"\w+"|,"resources":\{[^}]*\}`)
	if want := varying.ReplaceAllString(manualBlocks(t, "jsonl")[0], ""); !strings.Contains(varying.ReplaceAllString(string(out), ""), want) {
		t.Errorf("the output lacks\n%s\nin\n%s", want, out)
	}
}

func TestManualsConversationRuns(t *testing.T) {
	t.Parallel()
	s := onScreen(newClient(t, t.TempDir(), strings.Fields(manualBlocks(t, "console")[0])[2:]...), nil)
	s.see(atPrompt)
	s.press("go\r")
	s.see(`(?s)command: make test.*` + atQuestion)
	s.press("y\r")
	s.see(`(?s)The tests pass.*` + atPrompt)
	s.press(ctrlD)
	s.wantExit(0)
}

func TestManualNamesEveryFlag(t *testing.T) {
	t.Parallel()
	batches, err := os.ReadFile("../../../../docs/batch.md")
	if err != nil {
		t.Fatal(err)
	}
	text := manual(t) + string(batches)
	for _, command := range []string{"run", "batch", "exec"} {
		flags := regexp.MustCompile(`(?m)^  (--[a-z-]+)`).FindAllStringSubmatch(helpOf(t, command), -1)
		if len(flags) == 0 {
			t.Errorf("the help of %s shows no flags", command)
		}
		for _, match := range flags {
			if !strings.Contains(text, "`"+match[1]) {
				t.Errorf("the manual lacks %s", match[1])
			}
		}
	}
}

func helpOf(t *testing.T, command string) string {
	c := newClient(t, t.TempDir(), command, "--help")
	c.wantExit(0)
	return c.stdout.String()
}

func TestHelpFitsTwoScreens(t *testing.T) {
	t.Parallel()
	const width, height = 80, 2 * 40
	for _, command := range []string{"run", "batch", "info", "exec", "ps", "reap"} {
		lines := strings.Split(helpOf(t, command), "\n")
		if len(lines) > height {
			t.Errorf("the help of %s has %d lines, over %d", command, len(lines), height)
		}
		for _, line := range lines {
			if len(line) > width {
				t.Errorf("the help of %s has a line of %d columns, over %d: %s", command, len(line), width, line)
			}
		}
	}
}
