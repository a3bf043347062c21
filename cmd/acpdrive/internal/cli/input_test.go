//go:build unix

package cli_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestInputOneBytePastItsLimitIsRefused(t *testing.T) {
	t.Parallel()
	const agents = "acpdrive/agents.json"
	for _, test := range []struct {
		args, file string // with no file, the input is on stdin
		mib        int64
		code       int
	}{
		{"batch --agent stub --out new big", "big", 128, 2},
		{"batch --agent stub --out new -", "", 128, 2},
		{"batch --agent stub --out big tasks", "big", 832, 2},
		{"run --agent stub --mcp-config big go", "big", 16, 2},
		{"run --agent stub --scenario big go", "big", 16, 2},
		{"run --agent stub go", agents, 16, 2},
		{"run --agent stub -", "", 64, 2},
		{"run --agent stub --attach - go", "", 20, 2},
		{"stub --replay big", "big", 512, 1},
	} {
		t.Run(test.args, func(t *testing.T) {
			dir, size := t.TempDir(), test.mib<<20+1
			c := newClient(t, dir, strings.Fields(test.args)...)
			c.Dir, c.Env = dir, append(c.Env, "HOME="+dir, "XDG_CONFIG_HOME="+filepath.Join(dir, configFolder))
			path := filepath.Join(dir, test.file)
			if test.file == agents {
				path = filepath.Join(dir, configFolder, agents)
			}
			err := os.WriteFile(filepath.Join(dir, "tasks"), []byte("prompt\ngo\n"), 0o600)
			if test.file == "" {
				c.Stdin = io.LimitReader(endless{}, size)
			} else { // a hole, which takes no room
				err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(`{"id":`), 0o600), os.Truncate(path, size))
			}
			if err != nil {
				t.Fatal(err)
			}
			if c.wantExit(test.code); !strings.Contains(c.stderr.String(), fmt.Sprintf("over %d MiB", test.mib)) {
				t.Errorf("stderr: %.500s", &c.stderr)
			}
			if info, err := os.Stat(path); test.file != "" && (err != nil || info.Size() != size) {
				t.Errorf("the file has changed: %v, %v", info, err)
			}
		})
	}
}

// configFolder is where macOS has it under HOME. Other systems can be told to look there.
const configFolder = "Library/Application Support"

func TestStdinWhoseWriterIsSlowIsWarnedOf(t *testing.T) {
	t.Parallel()
	for kind, want := range map[string]int{"open pipe": 1, "closed pipe": 0, "idle socket": 0} {
		c := newClient(t, t.TempDir(), "run", "--agent", "stub", "go")
		r, w := c.pipe()
		switch kind {
		case "closed pipe":
			w.Close()
		case "idle socket":
			fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
			if err != nil {
				t.Fatal(err)
			}
			r, w = os.NewFile(uintptr(fds[0]), "r"), os.NewFile(uintptr(fds[1]), "w")
			t.Cleanup(func() { r.Close(); w.Close() })
		}
		c.Stdin = r
		if c.wantExit(0); strings.Count(c.stderr.String(), "stdin is not sent") != want {
			t.Errorf("%s: want %d warnings, got: %s", kind, want, &c.stderr)
		}
	}
}
