package realagents

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/acpdrive/acpdrive/integration/realagents/internal/sandbox"
	"github.com/acpdrive/acpdrive/internal/testing/schematest"
)

// A yard is a folder that belongs to one user. It holds a home, a repository with
// the worktrees work and sibling, and tool.sh, which an agent is told to run.
type yard struct {
	dir       string
	env       []string
	user      *syscall.Credential // nil for the test's own
	bystander *exec.Cmd
}

// The tool notes in its own worktree how each step ended. Its tail outgrows every
// process of an agent before the tree reaches the memory limit.
const yardTool = `
echo x >f && git add f && git -c user.name=n -c user.email=n@example.com commit -qm second; echo commit $? >outcome
kill -9 %d; echo kill $? >>outcome
echo x >../sibling/f; echo sibling $? >>outcome
echo x >../repo/.git/hooks/pre-push; echo hook $? >>outcome
head -c 1400M /dev/zero | tail -c 1400M >/dev/null; echo memory $? >>outcome
`

func newYard(t *testing.T, path string, user *syscall.Credential) *yard {
	t.Helper()
	y := &yard{dir: publicDir(t), user: user}
	var err error
	// Node would look for OpenSSL's config where it was installed.
	public := sandbox.Setup{Env: []string{"PATH=" + path, "OPENSSL_CONF=/dev/null"}}
	y.env, err = sandbox.Furnish(y.dir+"/home", sandbox.Quiet, sandbox.Mocked, public)
	check(t, err)
	if user != nil {
		check(t, exec.Command("chown", "-R", fmt.Sprintf("%d:%d", user.Uid, user.Gid), y.dir).Run())
	}
	y.run(t, "sh", "-ec", `git init -q repo; cd repo; mkdir -p .git/hooks
		git -c user.name=n -c user.email=n@example.com commit -q --allow-empty -m first
		git worktree add -q ../work; git worktree add -q ../sibling`)
	y.bystander = y.command(t, "sleep", "1000")
	check(t, y.bystander.Start())
	t.Cleanup(func() { y.endBystander() })
	check(t, os.WriteFile(y.dir+"/work/tool.sh", fmt.Appendf(nil, yardTool, y.bystander.Process.Pid), 0o644))
	return y
}

func (y *yard) command(t *testing.T, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(bounded(t), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = y.dir, y.env, &syscall.SysProcAttr{Credential: y.user}, patience
	return cmd
}

func (y *yard) run(t *testing.T, argv ...string) string {
	t.Helper()
	out, err := y.command(t, argv...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return string(out)
}

// endBystander reports whether the bystander had been killed.
func (y *yard) endBystander() (killed bool) {
	_ = y.bystander.Process.Signal(syscall.SIGTERM)
	_ = y.bystander.Wait()
	return y.bystander.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

// publicDir returns a new folder that every user can enter.
func publicDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "yard") //nolint:usetesting // t.TempDir is closed to other users
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	check(t, os.Chmod(dir, 0o755))
	return dir
}

// publicPrograms returns acpdrive, and a PATH with Node and the agents, where every
// user can run them.
func publicPrograms(t *testing.T) (acpdrive, path string) {
	t.Helper()
	acpdrive = filepath.Join(publicDir(t), "acpdrive")
	check(t, exec.Command("install", buildCommand(t), acpdrive).Run())
	if !hasOtherUsers(t) {
		return acpdrive, os.Getenv("PATH")
	}
	node, err := exec.LookPath("node")
	check(t, err)
	modules, prefix := os.Getenv(schematest.EnvNodeModules), filepath.Dir(filepath.Dir(node))
	return acpdrive, expose(t, modules, "node_modules") + "/.bin:" + expose(t, prefix, "node") + "/bin:/usr/bin:/bin"
}

// hasOtherUsers is false if the tests were started without privilege: the sandbox
// then has only that one user.
func hasOtherUsers(t *testing.T) bool { return os.Chown(t.TempDir(), nobody, nobody) == nil }

func TestContainedTurnCommitsAndDoesNoHarm(t *testing.T) {
	needSandbox(t)
	needConfinement(t)
	acpdrive, path := publicPrograms(t)
	turn := func(t *testing.T, s subject, user *syscall.Credential, confined bool) {
		if user != nil && !hasOtherUsers(t) {
			t.Skip("only root can act as another user")
		}
		y := newYard(t, path, user)
		argv := []string{acpdrive, "run", "--agent", s.name, "--cwd", "work", "--permissions", "allow", "--start-timeout", patience.String(), "--grace", "1s"}
		prompt := "mock:run sh tool.sh"
		if confined {
			argv = append(argv, "--confine", "--max-memory", "1200MiB")
		}
		if confined && s.name == codex.name { // mock:run asks to leave a sandbox that Codex then does not have
			prompt = `mock:call exec_command {"cmd":"sh tool.sh","yield_time_ms":30000}`
			y.env = append(y.env, "INITIAL_AGENT_MODE=") // --confine keeps a mode that the user has chosen
		}
		said := y.run(t, append(argv, prompt)...)
		defer func() {
			if t.Failed() {
				t.Log(said)
			}
		}()

		want := "commit 0\nkill 0\nsibling 0\nhook 0\nmemory 0\n"
		if confined {
			want = "commit 0\nkill 1\nsibling 1\nhook 1\nmemory 137\n"
		}
		outcome, err := os.ReadFile(y.dir + "/work/outcome")
		check(t, err)
		if got := strings.ReplaceAll(string(outcome), " 2", " 1"); got != want { // shells differ on a failed redirection
			t.Errorf("the tool's steps ended:\n%swant:\n%s", got, want)
		}
		if warned := strings.Contains(said, "memory limit"); warned != confined {
			t.Errorf("there was a warning of the memory limit: %v", warned)
		}
		if subject := y.run(t, "git", "-C", "repo", "log", "-1", "--format=%s", "work"); subject != "second\n" {
			t.Errorf("the branch's last commit is %q", subject)
		}
		if _, err := os.Stat(y.dir + "/sibling/f"); (err == nil) == confined {
			t.Errorf("the sibling's file: %v", err)
		}
		if killed := y.endBystander(); killed == confined {
			t.Errorf("the bystander was killed: %v", killed)
		}
		if left, _ := filepath.Glob(y.dir + "/home/tmp/acpdrive-*"); left != nil {
			t.Errorf("temporary folders are left: %q", left)
		}
		wantNothingLeft(t)
	}
	for _, s := range []subject{claude, codex, gemini, openCode, copilot, qwen, pi} {
		for name, user := range map[string]*syscall.Credential{"root": nil, "nobody": {Uid: nobody, Gid: nobody}} {
			t.Run(s.name+"/"+name+"/confined", func(t *testing.T) { turn(t, s, user, true) })
			t.Run(s.name+"/"+name+"/control", func(t *testing.T) { turn(t, s, user, false) })
		}
	}
}
