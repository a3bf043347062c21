package acptemporal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

func TestWhoWaitsForAWorkspace(t *testing.T) {
	root := t.TempDir()
	dir, link := filepath.Join(root, "dir"), filepath.Join(root, "link")
	equal(t, "setup", nil, errors.Join(os.Mkdir(dir, 0o700), os.Symlink(dir, link)))
	remote := filepath.Join(root, "on another machine")
	unmounted, mounted := &driver.Remote{}, &driver.Remote{Mounts: []driver.Mount{{Local: root, Remote: "/work"}}}
	for name, c := range map[string]struct {
		firstIs, secondIs   *driver.Remote
		exclusive, sameTask bool
		first, second       string
		waits               bool
	}{
		"a retry":                      {first: dir, second: dir, sameTask: true, waits: true},
		"a retry through a link":       {first: dir, second: link, sameTask: true, waits: true},
		"another task":                 {first: dir, second: dir},
		"exclusive":                    {first: dir, second: dir, exclusive: true, waits: true},
		"exclusive, through a link":    {first: dir, second: link, exclusive: true, waits: true},
		"exclusive, remote":            {first: remote, second: remote, exclusive: true, waits: true},
		"exclusive, another directory": {first: dir, second: root, exclusive: true},

		"our path on another machine": {first: dir, second: dir, secondIs: unmounted, exclusive: true},
		"our folder, mounted":         {first: dir, second: link, secondIs: mounted, exclusive: true, waits: true},
		"theirs, in two spellings":    {first: "/far/x/", firstIs: unmounted, second: "remote:/far/x", secondIs: mounted, exclusive: true, waits: true},
	} {
		t.Run(name, func(t *testing.T) {
			claimAs := func(id, dir string, remote *driver.Remote) *claim {
				claim, err := newClaim(activity.Info{ActivityID: id}, Agent{Session: driver.SessionConfig{Dir: dir}, Exclusive: c.exclusive}, remote)
				equal(t, "newClaim", nil, err)
				return claim
			}
			first, second := claimAs("1", c.first, c.firstIs), claimAs("2", c.second, c.secondIs)
			if c.sameTask {
				second = claimAs("1", c.second, c.secondIs)
			}
			equal(t, "first", nil, first.acquire(t.Context()))
			free, err := second.lock.TryLock()
			equal(t, "TryLock", nil, err)
			equal(t, "waits", c.waits, !free)
			first.release(nil)
			equal(t, "second", nil, second.acquire(t.Context()))
			second.release(nil)
			left, _ := filepath.Glob(second.name + "*")
			equal(t, "files left", nil, left)
		})
	}
}

func TestAttemptWaitsUntilTheLastOnesAgentIsGone(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Fail{}}, OnEOF: stubagent.Steps{stubagent.Pause("exit")}})
	cfg := driver.PoolConfig{}
	cfg.Options.Teardown.ExitGrace = 1 << 60
	pool, err := driver.NewPool(stub.Command(), cfg)
	equal(t, "NewPool", nil, err)
	defer pool.Close()
	agents := map[string]Agent{"stub": {Pool: pool, Session: driver.SessionConfig{Dir: t.TempDir()}, Exclusive: true}}
	var attempts sync.WaitGroup
	attempt := func(onHeartbeat func()) {
		env := suite().NewTestActivityEnvironment()
		equal(t, "Register", nil, Register(registry{env}, agents))
		env.SetOnActivityHeartbeatListener(func(*activity.Info, converter.EncodedValues) { onHeartbeat() })
		attempts.Go(func() { _, _ = env.ExecuteActivity(ActivityName, hello) })
	}
	attempt(func() {})
	stub.AwaitMark("exit")
	waiting, beat := context.WithCancel(t.Context())
	attempt(beat)
	<-waiting.Done()
	equal(t, "agents while the first is torn down", 1, pool.Stats().Leases+int64(pool.Stats().Starting))
	stub.Release("exit")
	attempts.Wait()
	equal(t, "agents in the end", 2, pool.Stats().Leases)
}

func TestLockOnARemovedFileIsTakenAgain(t *testing.T) {
	agent := Agent{Session: driver.SessionConfig{Dir: t.TempDir()}}
	first, err1 := newClaim(activity.Info{}, agent, nil)
	second, err2 := newClaim(activity.Info{}, agent, nil)
	equal(t, "setup", nil, errors.Join(err1, err2, first.lock.Lock()))
	if err := os.Remove(first.lock.Path()); err != nil {
		t.Skip(err, first.lock.Close()) // Windows keeps an open file
	}
	equal(t, "acquire", nil, first.acquire(t.Context()))
	defer first.release(nil)
	free, err := second.lock.TryLock()
	equal(t, "TryLock", nil, err)
	equal(t, "free", false, free)
}

type survivor struct{ driver.Conn }

func (s survivor) Shutdown(ctx context.Context) error {
	return errors.Join(s.Conn.Shutdown(ctx), teardown.ErrStillRunning)
}

func TestAgentThatWasNotEndedKeepsItsTasksRetriesOut(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()) // the claim stays
	stub := stubtest.New(t, stubagent.Scenario{})
	pool, err := driver.NewDialPool(func(context.Context) (driver.Conn, error) { return survivor{stub.Conn()}, nil }, driver.PoolConfig{})
	equal(t, "NewDialPool", nil, err)
	defer pool.Close()
	agent := Agent{Pool: pool, Session: driver.SessionConfig{Dir: t.TempDir()}, Exclusive: true}
	for range 2 { // each environment's first task has the same ids
		env := suite().NewTestActivityEnvironment()
		equal(t, "Register", nil, Register(registry{env}, map[string]Agent{"stub": agent}))
		_, err := env.ExecuteActivity(ActivityName, hello)
		_ = wantFailure(t, err, "NotEnded", false)
	}
	equal(t, "agents", 1, pool.Stats().Leases)
	other, err := newClaim(activity.Info{ActivityID: "another"}, agent, nil)
	equal(t, "another task", nil, errors.Join(err, other.takeOver(t.Context(), teardown.Options{})))
}

func TestDeadWorkersAgentThatCannotBeSeenKeepsTheWorkspace(t *testing.T) {
	unreadable := t.TempDir()
	equal(t, "setup", nil, errors.Join(os.Mkdir(filepath.Join(unreadable, "receipts"), 0o700),
		os.WriteFile(filepath.Join(unreadable, "receipts", "0a.json"), []byte("{"), 0o600)))
	if err := (claimRecord{StateDir: unreadable}).awaitTrees(t.Context()); err == nil {
		t.Error("a receipt that cannot be judged was taken for a tree that is gone")
	}
	hidden := teardown.Finding{Verdict: teardown.VerdictStale, Report: &teardown.Report{Unverified: "hidepid"}}
	equal(t, "an incomplete search is an error", true, errors.Is(notSeenToEnd([]teardown.Finding{hidden}), teardown.ErrUnverified))
}

func TestClaimOfTheFirstVersionIsWaitedOut(t *testing.T) {
	sample, err := os.ReadFile("testdata/claim-v1.json") // no receipts, and an hour's ladder
	equal(t, "sample", nil, err)
	c := &claim{name: filepath.Join(t.TempDir(), "claim")}
	equal(t, "setup", nil, os.WriteFile(c.file(), sample, 0o600))
	env := suite().NewTestActivityEnvironment()
	env.RegisterActivityWithOptions(func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		return errors.Is(c.takeOver(ctx, driver.Options{}.Teardown), context.Canceled), nil
	}, activity.RegisterOptions{Name: "takeOver"})
	value, err := env.ExecuteActivity("takeOver")
	var waited bool
	equal(t, "error", nil, errors.Join(err, value.Get(&waited)))
	equal(t, "waited", true, waited)
}

func TestPolicyWithNoMaximumIsBoundedByTheActivity(t *testing.T) {
	for maximum, refused := range map[int32]bool{0: true, 4: false} {
		policy := &temporal.RetryPolicy{MaximumAttempts: maximum}
		equal(t, "third attempt", nil, checkAttempt(activity.Info{Attempt: 3, RetryPolicy: policy}))
		err := checkAttempt(activity.Info{Attempt: 4, RetryPolicy: policy})
		if equal(t, "fourth attempt refused", refused, err != nil); refused {
			_ = wantFailure(t, failure(t.Context(), err, Result{}), "TooManyAttempts", false)
		}
	}
}
