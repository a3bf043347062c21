package realagents

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
)

// inMountNamespace returns cmd in a namespace in which a folder of ours is hidden,
// and is mounted at a path that does not exist here.
func inMountNamespace(t *testing.T, cmd driver.Command) (driver.Command, driver.Mount) {
	t.Helper()
	m := driver.Mount{Local: t.TempDir(), Remote: filepath.Join(t.TempDir(), "work")}
	const script = `mount -t tmpfs none "${2%/*}" && mkdir "$2" && mount --bind "$1" "$2" && mount -t tmpfs none "$1" && shift 2 && exec "$@"`
	cmd.Path, cmd.Args = "unshare", slices.Concat([]string{"--mount", "sh", "-c", script, "sh", m.Local, m.Remote, cmd.Path}, cmd.Args)
	return cmd, m
}

func TestAgentInAMountNamespace(t *testing.T) {
	needSandbox(t)
	for _, s := range []subject{claude, gemini} {
		t.Run(s.name, func(t *testing.T) {
			cmd, m := inMountNamespace(t, s.mocked(t))
			opts := driver.Options{Remote: &driver.Remote{Mounts: []driver.Mount{m}}, Files: &driver.Files{}}
			cfg := driver.SessionConfig{Dir: m.Local, Permission: driver.FirstOf(driver.RejectPaths("secret"), driver.AllowPaths())}
			agent := start(t, cmd, opts)
			session := open(t, agent, cfg)
			run(t, session, "mock:write "+m.Remote+"/note.txt A note.")
			wantFile(t, m.Local+"/note.txt", "A note.\n")
			run(t, session, "mock:write "+m.Remote+"/secret/key Mine.")
			if _, err := os.Lstat(m.Local + "/secret/key"); err == nil {
				t.Error("a rejected path was written")
			}
			wantReply(t, session, "mock:say Quince.", "Quince.")
			check(t, agent.Close())

			restored, err := start(t, cmd, opts).RestoreSession(bounded(t), session.Bookmark(), cfg)
			check(t, err)
			wantReply(t, restored, "mock:recall", "I said: Quince.")
		})
	}
	t.Run("claude/CommandLine", func(t *testing.T) {
		agent, m := inMountNamespace(t, claude.mocked(t))
		binary := buildCommand(t)
		for _, args := range [][]string{{"mock:run pwd >> where"}, {"--continue", "mock:run pwd >> where"}} {
			cmd := exec.CommandContext(bounded(t), binary, slices.Concat(
				[]string{"run", "--start-timeout", patience.String(), "--permissions", "allow", "--remote-cwd", m.Remote}, args, []string{"--", agent.Path}, agent.Args)...)
			cmd.Env = agent.Env.Environ()
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("acpdrive: %v\n%s", err, out)
			}
		}
		wantNothingLeft(t)
		wantFile(t, m.Local+"/where", m.Remote+"\n"+m.Remote+"\n")
	})
}
