package realagents

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/internal/testing/schematest"
	"golang.org/x/sys/unix"
)

const nobody = 65534

// ssh-agent makes itself non-dumpable, so that hidepid hides it from its own user.
func TestUnprivilegedRunUnderHidepidLeavesNothing(t *testing.T) {
	needSandbox(t)
	if _, err := exec.LookPath("ssh-agent"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	t.Setenv("TMPDIR", "/tmp") // the sandbox's own is closed to other users
	binary, agent := buildCommand(t), gemini.mocked(t)
	dir := t.TempDir()
	const tool = `eval "$(ssh-agent -a socket$$ -s)"; kill -0 $SSH_AGENT_PID && ! test -e /proc/$SSH_AGENT_PID && echo hidden >seen`
	check(t, os.WriteFile(filepath.Join(dir, "tool.sh"), []byte(tool), 0o600))
	err := filepath.WalkDir(filepath.Dir(dir), func(path string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, os.Lchown(path, nobody, nobody))
	})
	if err != nil {
		t.Skipf("only root can act as another user: %v", err)
	}
	node, err := exec.LookPath("node")
	check(t, err)
	path := expose(t, os.Getenv(schematest.EnvNodeModules), "node_modules") + "/.bin:" + expose(t, filepath.Dir(filepath.Dir(node)), "node") + "/bin:/usr/bin:/bin"
	check(t, unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "hidepid=2"))
	defer func() { check(t, unix.Unmount("/proc", unix.MNT_DETACH)) }()

	cmd := exec.CommandContext(bounded(t), binary, "run", "--agent", "gemini", "--permissions", "allow", "--grace", "1s",
		"--start-timeout", patience.String(), "mock:run sh tool.sh")
	// Node would read its OpenSSL configuration from where it was installed.
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, append(agent.Env.Environ(), "PATH="+path, "OPENSSL_CONF="+os.DevNull), patience
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	// The keeper ends a process whose name it cannot read.
	out, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(out), "could not") || !strings.Contains(string(out), `left running ("")`) {
		t.Errorf("acpdrive: %v\n%s", err, out)
	}
	wantNothingLeft(t)
	wantFile(t, filepath.Join(dir, "seen"), "hidden\n")

	// The control: nothing else ends ssh-agent, and this test does see it.
	control := exec.CommandContext(bounded(t), "sh", "tool.sh")
	control.Dir, control.SysProcAttr = dir, cmd.SysProcAttr
	check(t, control.Run())
	if left := others(t); len(left) != 1 {
		t.Errorf("without acpdrive, left running: %+v; want ssh-agent", left)
	}
	killOthers(t)
}

// expose shows dir, read-only and under the given name, where any user can
// reach it. That is outside t.TempDir, whose removal must never descend into it.
func expose(t *testing.T, dir, name string) string {
	t.Helper()
	parent, err := os.MkdirTemp("/tmp", "exposed-") //nolint:usetesting // see above
	check(t, err)
	target := filepath.Join(parent, name)
	t.Cleanup(func() {
		check(t, errors.Join(unix.Unmount(target, unix.MNT_DETACH), os.Remove(target), os.Remove(parent)))
	})
	check(t, errors.Join(os.Chmod(parent, 0o755), os.Mkdir(target, 0o755)))
	check(t, unix.Mount(dir, target, "", unix.MS_BIND, ""))
	check(t, unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	return target
}
