package terminal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/teardown"
)

func TestWhatCmdWouldGetWrongIsRefused(t *testing.T) {
	batch := filepath.Join(t.TempDir(), "tool.cmd")
	if err := os.WriteFile(batch, nil, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ shell, command, dir, refusal string }{
		{"", "echo a\necho b", `C:\`, "only the first line"},
		{"", "echo a\r\n", `C:\`, ""},
		{"bash.exe", "echo a\necho b", `\\server\share`, ""},
		{"", "echo a", `\\server\share`, "UNC"},
		{"", batch, `\\server\share`, "UNC"},
	} {
		program, args, _ := Lookup{Dir: `C:\`, Shell: c.shell}.Program(c.command, nil)
		_, err := adaptToShell(teardown.Command{Path: program, Args: args, Dir: c.dir})
		if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
