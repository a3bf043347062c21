//go:build unix

package peers

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

// acpx runs one prompt through acpx, in a scratch home, and returns the reply.
func acpx(t *testing.T, dir string, args ...string) string {
	t.Helper()
	modules := os.Getenv("ACPDRIVE_NODE_MODULES")
	if modules == "" {
		t.Skip("ACPDRIVE_NODE_MODULES is not set; scripts/install-agents installs acpx")
	}
	command := stubtest.Load(t, "testdata/work.yaml").Command()
	line := strconv.Quote(command.Path)
	for _, arg := range command.Args {
		line += " " + strconv.Quote(arg)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(modules, ".bin", "acpx"),
		append([]string{"--agent", line, "--cwd", dir, "--format", "quiet", "--timeout", "60"}, args...)...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "GORACE=" + command.Env.Set["GORACE"]}
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("acpx: %v\n%s%s", err, output, exit.Stderr)
	} else if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(output))
}

func TestAcpxGetsAnEcho(t *testing.T) {
	equal(t, "héllo", acpx(t, t.TempDir(), "exec", "héllo"))
}

func TestAcpxServesPermissionFilesAndTerminals(t *testing.T) {
	dir := t.TempDir()
	equal(t, "allowed written ran stub-large", acpx(t, dir, "--approve-all", "--model", "stub-large", "exec", "work"))
	equal(t, "written", string(must(os.ReadFile(filepath.Join(dir, "out.txt")))(t)))
}
