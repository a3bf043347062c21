//go:build unix

package driver_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

func mountedAt(local, remote string) *driver.Remote {
	return &driver.Remote{Mounts: []driver.Mount{{Local: local, Remote: remote}}}
}

// sharedFolder has links that mean one thing here and another to an agent that
// sees it at /far/work.
func sharedFolder(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	hostedMust(t, err)
	dir += "/my project"
	hostedMust(t, os.MkdirAll(dir+"/src", 0o755), os.Mkdir(dir+"/secret", 0o755), os.WriteFile(dir+"/secret/key", []byte("key"), 0o644),
		os.Symlink("/far/work/secret", dir+"/src/theirs"), os.Symlink(dir+"/src", dir+"/ours"), os.Symlink("../my project/src", dir+"/around"))
	return dir
}

func wantWords(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("error = %v, want %q", err, words)
	}
}

// sentDirs returns the directories in the latest request for a method.
func sentDirs(t *testing.T, stub *stubtest.Stub, method string) []string {
	t.Helper()
	var sent struct {
		Cwd                   string
		AdditionalDirectories []string
	}
	all := stub.Received(method)
	hostedMust(t, json.Unmarshal(all[len(all)-1].Params, &sent))
	return append([]string{sent.Cwd}, sent.AdditionalDirectories...)
}

func TestRemoteAgentWithNoMountKeepsItsPathsExitAndReport(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Stderr("last words"), stubagent.Exit(7)}})
	agent := stub.Start(&driver.Options{Remote: &driver.Remote{}})
	for _, dir := range []string{"", "src", "~/src", "remote:src"} {
		_, err := agent.NewSession(t.Context(), driver.SessionConfig{Dir: dir})
		wantWords(t, err, "must be absolute")
	}
	session, err := agent.NewSession(t.Context(), driver.SessionConfig{
		Dir: "/far/work", MCPServers: []acp.MCPServer{&acp.MCPServerStdio{Name: "notes", Command: "only-over-there"}},
	})
	hostedMust(t, err)
	hostedEqual(t, "dirs", append(sentDirs(t, stub, acp.MethodSessionNew), session.Dir()), []string{"/far/work", "/far/work"})
	_, err = session.Run(t.Context(), driver.Text("go"))
	if exit, ok := errors.AsType[*driver.ExitError](err); !ok || exit.Status.Code != 7 || !strings.Contains(exit.Stderr, "last words") {
		t.Errorf("Run = %v", err)
	}
	report, err := agent.Shutdown(t.Context())
	hostedMust(t, err)
	hostedEqual(t, "report", []int{report.PID, report.Exit.Code}, []int{agent.PID(), 7})
}

func TestARemoteAgentIsUnverifiedIfItsCommandWasSignalled(t *testing.T) {
	for name, c := range map[string]struct {
		remote     *driver.Remote
		grace      time.Duration
		unverified bool
	}{
		"signalled": {&driver.Remote{}, -1, true},
		"exits":     {&driver.Remote{}, time.Hour, false},
		"local":     {nil, -1, false},
	} {
		stub := stubtest.New(t, stubagent.Scenario{IgnoreEOF: c.grace < 0})
		agent, err := driver.Start(t.Context(), stub.Command(), &driver.Options{Remote: c.remote, Teardown: teardown.Options{ExitGrace: c.grace}})
		hostedMust(t, err)
		report, err := agent.Shutdown(t.Context())
		if errors.Is(err, teardown.ErrUnverified) != c.unverified || (report.Unverified != "") != c.unverified {
			t.Errorf("%s: %+v, %v", name, report, err)
		}
	}
	// As ssh does for a host that is down.
	_, err := driver.Start(t.Context(), driver.Command{Path: "sleep", Args: []string{"100"}}, &driver.Options{Remote: &driver.Remote{}, StartTimeout: time.Millisecond})
	if err == nil || errors.Is(err, teardown.ErrUnverified) {
		t.Errorf("a command that never answered: %v", err)
	}
}

func TestEveryWayToOpenASessionSendsTheAgentsPaths(t *testing.T) {
	dir, ctx := sharedFolder(t), t.Context()
	// The agent has a directory of its own at the very path of our folder.
	stub := stubtest.New(t, stubagent.Scenario{Fork: true, Sessions: []stubagent.Session{{ID: "elsewhere", Dir: dir}}})
	agent := stub.Start(&driver.Options{Remote: mountedAt(dir, "/far/work/")})
	cfg := driver.SessionConfig{Dir: dir, AdditionalDirs: []string{dir + "/ours", "remote:/far/cache"}}
	want := []string{"/far/work", "/far/work/src", "/far/cache"}
	first, err := agent.NewSession(ctx, cfg)
	hostedMust(t, err)
	hostedEqual(t, "new", sentDirs(t, stub, acp.MethodSessionNew), want)
	bookmark := first.Bookmark()
	hostedEqual(t, "bookmark", append(bookmark.AdditionalDirs[:2:2], bookmark.Dir), append(cfg.AdditionalDirs, dir))
	_, err = first.Fork(ctx, driver.SessionConfig{})
	hostedMust(t, err, first.Close(ctx))
	hostedEqual(t, "fork", sentDirs(t, stub, "session/fork"), want)
	restored, err := agent.RestoreSession(ctx, bookmark, driver.SessionConfig{})
	hostedMust(t, err)
	hostedMust(t, restored.Close(ctx))
	hostedEqual(t, "resume", sentDirs(t, stub, acp.MethodSessionResume), want)
	_, err = agent.LoadSession(ctx, first.ID(), cfg)
	hostedMust(t, err)
	hostedEqual(t, "load", sentDirs(t, stub, acp.MethodSessionLoad), want)

	list := func(in string) map[acp.SessionID]string {
		dirs := map[acp.SessionID]string{}
		for info, err := range agent.ListSessions(ctx, in) {
			hostedMust(t, err)
			dirs[info.SessionID] = info.Cwd
		}
		return dirs
	}
	hostedEqual(t, "listed here", []string{list(dir)[first.ID()], list(dir)["elsewhere"]}, []string{dir, ""})
	listed := list("")["elsewhere"]
	hostedEqual(t, "listed elsewhere", listed, "remote:"+dir)
	_, err = agent.LoadSession(ctx, "elsewhere", driver.SessionConfig{Dir: listed})
	hostedMust(t, err)
	hostedEqual(t, "load elsewhere", sentDirs(t, stub, acp.MethodSessionLoad), []string{dir})

	for bad, words := range map[string]string{t.TempDir(): "outside the folders", dir + "/absent": "no such file", dir + "/secret/key": "not a directory"} {
		_, err = agent.NewSession(ctx, driver.SessionConfig{Dir: bad})
		wantWords(t, err, words)
	}
}

func TestPoolMapsItsTasksDirectories(t *testing.T) {
	dir, stub := sharedFolder(t), stubtest.New(t, stubagent.Scenario{})
	pool, err := driver.NewPool(stub.Command(), driver.PoolConfig{Options: driver.Options{Remote: mountedAt(dir, "/far/work")}})
	hostedMust(t, err)
	_, err = pool.Run(t.Context(), driver.SessionConfig{Dir: dir + "/src"}, driver.Text("go"))
	hostedMust(t, err, pool.Close())
	hostedEqual(t, "dirs", sentDirs(t, stub, acp.MethodSessionNew), []string{"/far/work/src"})
}

func TestWhatCannotHoldForARemoteAgentIsRefused(t *testing.T) {
	dir, none := t.TempDir(), &driver.Remote{}
	for words, c := range map[string]struct {
		cmd  driver.Command
		opts driver.Options
	}{
		"cannot confine":    {driver.Command{Confine: teardown.Confinement{Signals: true}}, driver.Options{Remote: none}},
		"cannot limit":      {driver.Command{Limits: teardown.Limits{Processes: 9}}, driver.Options{Remote: none}},
		"files need":        {opts: driver.Options{Remote: none, Files: &driver.Files{}}},
		"terminals need":    {opts: driver.Options{Remote: none, Terminals: &driver.Terminals{}}},
		"our path is empty": {opts: driver.Options{Remote: mountedAt("", "/work")}},
		"no such file":      {opts: driver.Options{Remote: mountedAt(dir+"/absent", "/work")}},
		"start with":        {opts: driver.Options{Remote: mountedAt(dir, "work")}},
		`no ".."`:           {opts: driver.Options{Remote: mountedAt(dir, "/work/..")}},
		"overlaps":          {opts: driver.Options{Remote: &driver.Remote{Mounts: []driver.Mount{{Local: dir, Remote: "/a/b"}, {Local: dir, Remote: "/a"}}}}},
	} {
		c.cmd.Path = "true"
		_, err := driver.Start(t.Context(), c.cmd, &c.opts)
		wantWords(t, err, words)
		_, err = driver.NewPool(c.cmd, driver.PoolConfig{Options: c.opts})
		wantWords(t, err, words)
	}
	_, err := driver.NewPool(driver.Command{}, driver.PoolConfig{Confine: teardown.ConfineTo, Options: driver.Options{Remote: none}})
	wantErr(t, err, teardown.ErrCannotConfine)
}

func TestHostedFilesAreFoundAsTheRemoteAgentSeesThem(t *testing.T) {
	dir := sharedFolder(t)
	for _, checked := range []bool{false, true} {
		files, asked := &driver.Files{}, make(chan string, 9)
		if checked {
			files.Check = func(_ context.Context, r driver.FileRequest) error { asked <- r.Path; return nil }
		}
		r := hostedStart(t, hostedSetup{opts: driver.Options{Remote: mountedAt(dir, "/far/work"), Files: files}, config: driver.SessionConfig{Dir: dir}})
		hostedMust(t, r.write("/far/work/new/f", "text"))
		key, err := r.read("/far/work/src/theirs/key")
		hostedMust(t, err)
		hostedEqual(t, "texts", []string{r.onDisk("new/f"), key}, []string{"text", "key"})
		if checked {
			hostedEqual(t, "checked", []string{<-asked, <-asked}, []string{dir + "/new/f", dir + "/secret/key"})
		}
		for _, path := range []string{dir + "/src/f", "/far/work/ours/f", "/far/work/around/f", "/far/work/../work/src/f", "/far/workshop/f"} {
			_, err := r.read(path)
			hostedRefused(t, err, acp.CodeInvalidParams, "outside the folders")
			hostedRefused(t, r.write(path, "x"), acp.CodeInvalidParams, "outside the folders")
			if local, ok := r.agent.LocalPath(path); ok {
				t.Errorf("LocalPath(%q) = %q", path, local)
			}
		}
		hostedRefused(t, r.write("/far/work/src/f/", "x"), acp.CodeInvalidParams, "not a regular file")
		hostedAbsent(t, dir+"/src/f")
	}
}

func TestHostedCommandsOfARemoteAgentRunInOurFolder(t *testing.T) {
	type request = acp.CreateTerminalRequest
	dir := sharedFolder(t)
	hostedMust(t, os.WriteFile(dir+"/show", []byte("#!/bin/sh\necho \"$1|$FILE\""), 0o755))
	r := hostedStart(t, hostedSetup{opts: driver.Options{Remote: mountedAt(dir, "/far/work"), Terminals: &driver.Terminals{}}, config: driver.SessionConfig{Dir: dir}})
	for want, asked := range map[string]request{
		dir:                        {Command: "pwd"},
		dir + "/src":               {Command: "pwd", Cwd: "/far/work/src"},
		dir + "/a b|" + dir + "/c": {Command: "/far/work/show", Args: []string{"/far/work/a b"}, Env: []acp.EnvVariable{{Name: "FILE", Value: "/far/work/c"}}},
		"/far/workshop x/far/work": {Command: "echo /far/workshop x/far/work"},
	} {
		hostedEqual(t, "output", r.run(asked).Output, want+"\n")
	}
	for _, c := range []struct {
		words string
		asked request
	}{
		{"outside the folders", request{Command: "pwd", Cwd: dir}},
		{"outside the folders", request{Command: dir + "/show", Args: []string{"x"}}},
		{"has another path", request{Command: "ls /far/work/src"}},
		{"has another path", request{Command: "sh", Args: []string{"-c", "/far/work/show"}}},
		{"has another path", request{Command: "echo", Args: []string{"-I/far/work"}}},
		{"has another path", request{Command: "pwd", Env: []acp.EnvVariable{{Name: "PATH", Value: "/far/work/bin:/bin"}}}},
	} {
		_, err := r.create(c.asked)
		hostedRefused(t, err, acp.CodeInvalidParams, c.words)
	}
}

func TestPrepareMayTakeACommandToTheRemoteAgentsMachine(t *testing.T) {
	terminals := &driver.Terminals{Prepare: func(_ context.Context, r *driver.TerminalRequest) error {
		if r.Asked.Command != "pwd" {
			r.Command.Path, r.Command.Args, r.Command.Dir = "echo", []string{r.Asked.Command, r.Command.Dir}, ""
		}
		return nil
	}}
	r := hostedStart(t, hostedSetup{opts: driver.Options{Remote: &driver.Remote{}, Terminals: terminals}})
	hostedEqual(t, "output", r.run(acp.CreateTerminalRequest{Command: "/bin/make"}).Output, "/bin/make remote:"+r.session.Dir()+"\n")
	_, err := r.create(acp.CreateTerminalRequest{Command: "pwd"})
	hostedRefused(t, err, acp.CodeInvalidParams, "outside the folders")
}

func TestPathPoliciesPlaceARemoteAgentsPaths(t *testing.T) {
	dir := sharedFolder(t)
	open := func(remote *driver.Remote, further ...string) *driver.Session {
		return hostedStart(t, hostedSetup{opts: driver.Options{Remote: remote}, config: driver.SessionConfig{Dir: dir, AdditionalDirs: further}}).session
	}
	mounted, unmounted := open(mountedAt(dir, "/far/work"), "remote:/far/cache"), open(&driver.Remote{})
	decides := func(p driver.Policy, s *driver.Session, kind acp.ToolKind, path string) (bool, error) {
		call := acp.ToolCall{Kind: kind, Locations: []acp.ToolCallLocation{{Path: path}}}
		d, err := p(t.Context(), driver.PermissionRequest{Session: s, ToolCall: driver.ToolCall{ToolCall: call}})
		return d.Kind != "", err
	}
	policies := []driver.Policy{
		driver.AllowPaths(), driver.AllowPaths("src"),
		driver.RejectPaths("secret"), driver.RejectPaths("src/theirs"), driver.RejectPaths(dir + "/src/theirs"),
	}
	inside, secret, unplaced := []bool{true, true, false, false, false}, []bool{true, false, true, true, true}, []bool{false, false, true, true, true}
	for path, want := range map[string][]bool{
		"/far/work/src/f": inside, "src/f": inside, "/far/work/secret/../src/f": inside,
		"/far/work/src/é 日本": inside, "/far/work/srcé/f": {true, false, false, false, false}, "/far/worké/f": unplaced,
		"/far/work/secret/key": secret, "/far/work/src/theirs/key": secret,
		dir + "/src/f": unplaced, "/far/work/ours/f": unplaced, "around/f": unplaced, "/far/cache/f": unplaced, "~/f": unplaced, "../f": unplaced,
	} {
		got := make([]bool, len(policies))
		for i, p := range policies {
			var err error
			got[i], err = decides(p, mounted, acp.ToolEdit, path)
			hostedMust(t, err)
		}
		hostedEqual(t, path, got, want)
	}
	if rejected, err := decides(driver.RejectPaths("src"), mounted, acp.ToolEdit, "/far/work/src/theirs/key"); !rejected || err != nil {
		t.Errorf("a path through a link out of the directory: %v, %v", rejected, err)
	}
	if allowed, err := decides(driver.AllowPaths("secret"), mounted, acp.ToolDelete, "/far/work/src/theirs"); allowed || err != nil {
		t.Errorf("deleting a link into the directory: %v, %v", allowed, err)
	}
	if allowed, err := decides(driver.AllowPaths(), unmounted, acp.ToolEdit, dir+"/f"); allowed || err != nil {
		t.Errorf("with no mount: %v, %v", allowed, err)
	}
	_, err := decides(driver.RejectPaths("secret"), unmounted, acp.ToolEdit, dir+"/f")
	wantWords(t, err, "outside the folders")
}

func TestAttachmentsNeverNameOurPathToARemoteAgent(t *testing.T) {
	dir, other := sharedFolder(t), t.TempDir()+"/a b.txt"
	hostedMust(t, os.WriteFile(other, []byte("text"), 0o644))
	opts := &driver.Options{Remote: mountedAt(dir, "/far/work")}
	embeds := stubtest.New(t, stubagent.Scenario{}).Connect(opts)
	for path, want := range map[string]acp.TextResourceContents{
		dir + "/secret/key": {URI: "file:///far/work/secret/key", Text: "key"},
		other:               {URI: "attachment:///a%20b.txt", Text: "text"},
	} {
		block, err := embeds.Attach(path)
		hostedMust(t, err)
		hostedEqual[acp.ContentBlock](t, path, block, &acp.EmbeddedResource{Resource: &want})
	}
	links := stubtest.New(t, stubagent.Scenario{Capabilities: `{}`}).Connect(opts)
	block, err := links.Attach(dir + "/secret/key")
	hostedMust(t, err)
	hostedEqual[acp.ContentBlock](t, "link", block, &acp.ResourceLink{URI: "file:///far/work/secret/key", Name: "key", Size: new(int64(3))})
	_, err = links.Attach(other)
	wantErr(t, err, driver.ErrUnsupported)
}
