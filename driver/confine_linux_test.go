package driver_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

// canConfine reports whether the kernel has every rule. Where it has not, the test
// is that Start fails closed.
func canConfine(t *testing.T) bool {
	t.Helper()
	support, err := teardown.SupportedConfinement(nil)
	hostedMust(t, err)
	if support.Missing != "" {
		cmd := stubtest.New(t, stubagent.Scenario{}).Command()
		cmd.Confine = teardown.ConfineTo()
		_, err := driver.Start(t.Context(), cmd, nil)
		wantErr(t, err, teardown.ErrCannotConfine)
	}
	return support.Missing == ""
}

// confinedRig starts a stub under c, with hosted files and terminals.
func confinedRig(t *testing.T, c teardown.Confinement, cfg driver.SessionConfig) *hostedRig {
	t.Helper()
	r := &hostedRig{t: t, stub: stubtest.New(t, stubagent.Scenario{On: hostedOrders(nil)})}
	cmd := r.stub.Command()
	if cmd.Confine = c; c.Reads {
		cmd.Confine.Readable = append(c.Readable, cmd.Path, cmd.Args[slices.Index(cmd.Args, "--scenario")+1])
	}
	var err error
	r.agent, err = driver.Start(t.Context(), cmd, &driver.Options{Files: &driver.Files{}, Terminals: &driver.Terminals{}})
	hostedMust(t, err)
	t.Cleanup(func() { hostedMust(t, r.agent.Close()) })
	r.session, err = r.agent.NewSession(t.Context(), cfg)
	hostedMust(t, err)
	return r
}

func TestHostedFilesAreUnderTheAgentsRules(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"work", "docs", "secret"} {
		hostedMust(t, os.Mkdir(filepath.Join(dir, name), 0o700), os.WriteFile(filepath.Join(dir, name, "f"), []byte(name), 0o600))
	}
	hostedMust(t, os.Symlink("../secret", dir+"/work/link"))
	c := teardown.Confinement{Writes: true, Reads: true, Writable: []string{dir + "/work"}, Readable: []string{dir + "/docs"}, BestEffort: true}
	r := confinedRig(t, c, driver.SessionConfig{Dir: dir})
	for name, want := range map[string]string{"work/f": "read write", "docs/f": "read", "secret/f": "", "work/link/f": ""} {
		_, readErr := r.read(name)
		for verb, err := range map[string]error{"read": readErr, "write": r.write(name, "new")} {
			if allowed := strings.Contains(want, verb); allowed != (err == nil) || err != nil && !strings.Contains(err.Error(), "confined") {
				t.Errorf("%s %s: %v, want allowed: %v", verb, name, err, allowed)
			}
		}
	}
	same(t, []string{"new", "docs", "secret"}, []string{r.onDisk("work/f"), r.onDisk("docs/f"), r.onDisk("secret/f")})

	t.Run("a directory that is a link", func(t *testing.T) {
		r := confinedRig(t, c, driver.SessionConfig{Dir: dir + "/work/link"})
		hostedMust(t, os.Remove(dir+"/work/link"), os.Symlink(".", dir+"/work/link"))
		if err := r.write("f", "new"); err == nil {
			t.Error("a link that was changed got a write past the rules")
		}
	})
}

func TestHostedTerminalsAreUnderTheAgentsRules(t *testing.T) {
	if !canConfine(t) {
		return
	}
	for _, confined := range []bool{true, false} {
		dir, outside := t.TempDir(), t.TempDir()
		var c teardown.Confinement
		if confined {
			c = teardown.ConfineTo(dir)
		}
		r := confinedRig(t, c, driver.SessionConfig{Dir: dir})
		succeeds := func(line string) bool {
			out := r.run(acp.CreateTerminalRequest{Command: "sh", Args: []string{"-c", line + " && echo done"}})
			return strings.HasSuffix(out.Output, "done\n")
		}
		same(t, true, succeeds("echo x >f && (sleep 100 & kill $!)"))
		same(t, !confined, succeeds("echo x >"+outside+"/f"))
		same(t, !confined, succeeds(fmt.Sprintf("kill -0 %d", os.Getpid())))
		same(t, !confined, succeeds(fmt.Sprintf("kill -0 %d", r.agent.PID())))
		if !confined {
			same(t, nil, r.agent.Confined())
			continue
		}
		temp := r.agent.Confined().TempDir
		same(t, true, succeeds("echo x >$TMPDIR/shared"))
		same(t, true, succeeds("grep x "+temp+"/shared"))
		report, err := r.agent.Shutdown(t.Context())
		hostedMust(t, err)
		same(t, r.agent.Confined(), report.Confined)
		_, err = os.Stat(temp)
		wantErr(t, err, os.ErrNotExist)
	}
}

func TestPoolConfinesEachTaskToItsDirectory(t *testing.T) {
	if !canConfine(t) {
		return
	}
	root := t.TempDir()
	names := []string{"a", "b", "c", "d", "e"}
	var steps stubagent.Steps
	for _, name := range names {
		hostedMust(t, os.Mkdir(filepath.Join(root, name), 0o700))
		steps = append(steps, stubagent.EditFile{Path: filepath.Join(root, name, "log"), Content: "${prompt}", Append: true})
	}
	stub := stubtest.New(t, stubagent.Scenario{Turn: steps})
	pool, err := driver.NewPool(stub.Command(), driver.PoolConfig{Size: 2, Confine: teardown.ConfineTo})
	hostedMust(t, err)
	defer func() { hostedMust(t, pool.Close()) }()
	var tasks sync.WaitGroup
	for _, name := range append([]string{"missing", "missing", "missing", "missing"}, names...) {
		tasks.Go(func() {
			_, err := pool.Run(t.Context(), driver.SessionConfig{Dir: filepath.Join(root, name)}, driver.Text(name))
			if (name == "missing") != errors.Is(err, os.ErrNotExist) || name != "missing" && err != nil {
				t.Errorf("task %s: %v", name, err)
			}
		})
	}
	tasks.Wait()
	for _, name := range names {
		log, _ := os.ReadFile(filepath.Join(root, name, "log"))
		same(t, name, string(log))
	}
	if _, err := pool.Acquire(t.Context()); err == nil {
		t.Error("an agent was lent for no directory")
	}
}

func TestStartForOneTaskEndsWithItsWait(t *testing.T) {
	for _, closePool := range []bool{false, true} {
		stub := stubtest.Load(t, "hang-at-start")
		confine := func(...string) teardown.Confinement { return teardown.Confinement{} }
		pool, err := driver.NewPool(stub.Command(), driver.PoolConfig{Size: 1, Confine: confine, Options: driver.Options{Teardown: teardown.Options{ExitGrace: -1}}})
		hostedMust(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		failed := make(chan error)
		go func() {
			_, err := pool.AcquireFor(ctx, driver.SessionConfig{Dir: t.TempDir()})
			failed <- err
		}()
		stub.Await(acp.MethodInitialize)
		same(t, driver.PoolStats{Size: 1, Starting: 1, Waiting: 1}, pool.Stats())
		if closePool {
			hostedMust(t, pool.Close())
			wantErr(t, <-failed, driver.ErrClosed)
		} else {
			cancel()
			wantErr(t, <-failed, context.Canceled)
			same(t, 0, pool.Stats().Starting)
			hostedMust(t, pool.Close())
		}
		cancel()
		same(t, driver.PoolStats{Size: 1}, pool.Stats())
	}
}

func TestPoolRefusesWhatItCannotConfine(t *testing.T) {
	for _, cfg := range []driver.PoolConfig{{Warm: 1}, {MaxUses: 2}} {
		cfg.Confine = teardown.ConfineTo
		if _, err := driver.NewPool(driver.Command{}, cfg); err == nil {
			t.Errorf("NewPool took Warm %d and MaxUses %d", cfg.Warm, cfg.MaxUses)
		}
	}
	_, err := driver.NewDialPool(nil, driver.PoolConfig{Confine: teardown.ConfineTo})
	wantErr(t, err, teardown.ErrCannotConfine)
}
