package driver_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

// A poolRig is a pool of stubs in memory, under a fake clock.
type poolRig struct {
	*driver.Pool
	t    *testing.T
	stub *stubtest.Stub
}

type poolDial func(context.Context, *stubtest.Stub) (driver.Conn, error)

func poolTest(t *testing.T, scenario stubagent.Scenario, cfg driver.PoolConfig, dial poolDial, test func(*testing.T, poolRig)) {
	t.Helper()
	if dial != nil { // which has state of its own, for one run
		poolTestOnce(t, scenario, cfg, dial, test)
		return
	}
	forEachVersion(t, func(t *testing.T, version int) {
		cfg.Options.Protocol = version
		poolTestOnce(t, scenario, cfg, nil, test)
	})
}

func poolTestOnce(t *testing.T, scenario stubagent.Scenario, cfg driver.PoolConfig, dial poolDial, test func(*testing.T, poolRig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		stub := stubtest.New(t, scenario)
		pool, err := driver.NewDialPool(func(ctx context.Context) (driver.Conn, error) {
			if dial != nil {
				return dial(ctx, stub)
			}
			return stub.Conn(), nil
		}, cfg)
		if err != nil {
			t.Fatal(err)
		}
		defer func() {
			if err := pool.Close(); err != nil {
				t.Error(err)
			}
		}()
		test(t, poolRig{pool, t, stub})
	})
}

func (r poolRig) acquire() *driver.Lease {
	r.t.Helper()
	lease, err := r.Acquire(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return lease
}

func (r poolRig) run(prompt string) {
	r.t.Helper()
	if result, err := r.Run(r.t.Context(), driver.SessionConfig{}, driver.Text(prompt)); err != nil || !strings.Contains(result.Text, prompt) {
		r.t.Fatalf("Run(%q) = %q, %v", prompt, result.Text, err)
	}
}

// want compares the stats once the pool has come to rest.
func (r poolRig) want(want driver.PoolStats) {
	r.t.Helper()
	synctest.Wait()
	got := r.Stats()
	want.Size, got.StartErr = got.Size, nil
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Fatalf("stats (-want +got):\n%s", diff)
	}
}

var poolEcho stubagent.Scenario

func poolOn(method string, steps ...stubagent.Step) stubagent.Scenario {
	return stubagent.Scenario{On: map[string]stubagent.Steps{method: steps}}
}

func TestPoolRefusesABadConfig(t *testing.T) {
	for want, cfg := range map[string]driver.PoolConfig{
		"Size is negative":    {Size: -1},
		"Warm is negative":    {Warm: -1},
		"MaxUses is negative": {MaxUses: -1},
		"MaxAge is negative":  {MaxAge: -1},
		"MaxIdle is negative": {MaxIdle: -1},
		"do not fit in 2":     {Size: 2, Warm: 3},
	} {
		if _, err := driver.NewPool(driver.Command{}, cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPoolGivesEachTaskAFreshAgentByDefault(t *testing.T) {
	poolTest(t, poolEcho, driver.PoolConfig{}, nil, func(t *testing.T, p poolRig) {
		p.want(driver.PoolStats{})
		p.run("one")
		p.run("two")
		p.want(driver.PoolStats{Starts: 2, Leases: 2})
	})
}

func TestPoolServesInOrderOfArrival(t *testing.T) {
	for _, uses := range []int{1, 3} {
		poolTest(t, poolEcho, driver.PoolConfig{Size: 1, MaxUses: uses}, nil, func(t *testing.T, p poolRig) {
			first := p.acquire()
			served := make(chan int, 8)
			var wg sync.WaitGroup
			for i := range 8 {
				patience := time.Hour
				if i%3 == 1 {
					patience = time.Second
				}
				wg.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					err := p.Do(ctx, func(context.Context, *driver.Agent) error { served <- i; return nil })
					if errors.Is(err, context.DeadlineExceeded) != (patience == time.Second) {
						t.Errorf("task %d: %v", i, err)
					}
				})
				synctest.Wait()
			}
			time.Sleep(time.Second)
			p.want(driver.PoolStats{Leased: 1, Waiting: 5, Starts: 1, Leases: 1})
			first.Release()
			wg.Wait()
			close(served)
			var got []int
			for i := range served {
				got = append(got, i)
			}
			if diff := cmp.Diff([]int{0, 2, 3, 5, 6}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// A poolSlowConn takes a minute to shut down, unless it is hurried.
type poolSlowConn struct{ driver.Conn }

func (c poolSlowConn) Shutdown(ctx context.Context) error {
	select {
	case <-time.After(time.Minute):
	case <-ctx.Done():
	}
	return c.Conn.Shutdown(ctx)
}

func poolSlowly(_ context.Context, stub *stubtest.Stub) (driver.Conn, error) {
	time.Sleep(2 * time.Second)
	return poolSlowConn{stub.Conn()}, nil
}

func TestPoolCountsAgentsThatStartOrStop(t *testing.T) {
	poolTest(t, poolEcho, driver.PoolConfig{Size: 2}, poolSlowly, func(t *testing.T, p poolRig) {
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() { p.run("task") })
		}
		p.want(driver.PoolStats{Starting: 2, Waiting: 3})
		time.Sleep(time.Minute)
		p.want(driver.PoolStats{Stopping: 2, Waiting: 1, Starts: 2, Leases: 2})
		wg.Wait()
	})
}

func TestPoolSparesHideTheStart(t *testing.T) {
	poolTest(t, poolEcho, driver.PoolConfig{Size: 3, Warm: 2}, poolSlowly, func(t *testing.T, p poolRig) {
		time.Sleep(time.Hour)
		began := time.Now()
		p.acquire()
		p.acquire()
		if waited := time.Since(began); waited != 0 {
			t.Errorf("waited %v", waited)
		}
		p.want(driver.PoolStats{Starting: 1, Leased: 2, Starts: 2, Leases: 2})
	})
}

func TestPoolGetsItsSlotBackAfterAPanic(t *testing.T) {
	var dials atomic.Int32
	dial := func(_ context.Context, stub *stubtest.Stub) (driver.Conn, error) {
		if dials.Add(1) == 1 {
			panic("in dial")
		}
		return stub.Conn(), nil
	}
	poolTest(t, poolEcho, driver.PoolConfig{Size: 1, MaxUses: 9}, dial, func(t *testing.T, p poolRig) {
		if _, err := p.Acquire(t.Context()); err == nil || !strings.Contains(err.Error(), "in dial") {
			t.Errorf("got %v, want the panic", err)
		}
		func() {
			defer func() {
				if got := recover(); got != "in task" {
					t.Errorf("recovered %v", got)
				}
			}()
			_ = p.Do(t.Context(), func(context.Context, *driver.Agent) error { panic("in task") })
		}()
		p.want(driver.PoolStats{Starts: 1, FailedStarts: 1, Leases: 1})
		p.run("next")
	})
}

func TestPoolLeaseEndsOnce(t *testing.T) {
	poolTest(t, poolEcho, driver.PoolConfig{Size: 1, MaxUses: 9}, nil, func(t *testing.T, p poolRig) {
		old := p.acquire()
		old.Release()
		lease := p.acquire()
		old.Release()
		old.Discard()
		p.want(driver.PoolStats{Leased: 1, Starts: 1, Leases: 2})
		if err := lease.Agent().Close(); err != nil {
			t.Error(err)
		}
		p.want(driver.PoolStats{Leased: 1, Starts: 1, Leases: 2})
		lease.Release()
		p.want(driver.PoolStats{Starts: 1, Leases: 2})
	})
}

func TestPoolBoundsReuse(t *testing.T) {
	t.Run("uses", func(t *testing.T) {
		poolTest(t, poolEcho, driver.PoolConfig{MaxUses: 3}, nil, func(t *testing.T, p poolRig) {
			for range 7 {
				p.run("task")
			}
			p.want(driver.PoolStats{Idle: 1, Starts: 3, Leases: 7})
		})
	})
	t.Run("age", func(t *testing.T) {
		poolTest(t, poolEcho, driver.PoolConfig{MaxUses: 99, MaxAge: time.Minute}, nil, func(t *testing.T, p poolRig) {
			p.run("task")
			time.Sleep(59 * time.Second)
			lease := p.acquire()
			time.Sleep(time.Hour)
			if err := lease.Agent().Err(); err != nil {
				t.Errorf("the lease was cut short: %v", err)
			}
			lease.Release()
			p.run("task")
			p.want(driver.PoolStats{Idle: 1, Starts: 2, Leases: 3})
			time.Sleep(time.Minute)
			p.want(driver.PoolStats{Starts: 2, Leases: 3})
		})
	})
	t.Run("idle", func(t *testing.T) {
		poolTest(t, poolEcho, driver.PoolConfig{Size: 1, Warm: 1, MaxUses: 99, MaxIdle: time.Minute}, nil, func(t *testing.T, p poolRig) {
			for range 3 {
				p.run("task")
				time.Sleep(59 * time.Second)
			}
			p.want(driver.PoolStats{Idle: 1, Starts: 1, Leases: 3})
			time.Sleep(time.Hour) // the used agent goes, and the spare that replaces it stays
			p.want(driver.PoolStats{Idle: 1, Starts: 2, Leases: 3})
		})
	})
}

func TestPoolClosesATasksSessionsBeforeTheNext(t *testing.T) {
	poolTest(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.AwaitCancel{}}}, driver.PoolConfig{Size: 1, MaxUses: 2}, nil, func(t *testing.T, p poolRig) {
		lease := p.acquire()
		session, err := lease.Agent().NewSession(t.Context(), driver.SessionConfig{})
		if err != nil {
			t.Fatal(err)
		}
		turn, err := session.Prompt(t.Context(), driver.Text("left running"))
		if err != nil {
			t.Fatal(err)
		}
		if lease.Release(); !errors.Is(session.Err(), driver.ErrClosed) {
			t.Errorf("after Release the session says %v", session.Err())
		}
		if p.acquire().Agent() != lease.Agent() {
			t.Error("the agent was not reused")
		}
		if n := len(p.stub.Received(acp.MethodSessionClose)); n != 1 {
			t.Errorf("%d sessions were closed", n)
		}
		if _, err := turn.Wait(); !errors.Is(err, driver.ErrClosed) {
			t.Errorf("the turn ended with %v", err)
		}
	})
}

func TestPoolDoesNotReuseAnAgentInDoubt(t *testing.T) {
	for name, scenario := range map[string]stubagent.Scenario{
		"ignored a cancellation":  {Turn: stubagent.Steps{stubagent.Hang{}}, Capabilities: "{}"},
		"left session/new open":   poolOn(acp.MethodSessionNew, stubagent.Hang{}),
		"fails to close":          poolOn(acp.MethodSessionClose, stubagent.Fail{}),
		"does not answer a close": poolOn(acp.MethodSessionClose, stubagent.Hang{}),
		"does not answer a check": poolOn("_acpdrive/ping", stubagent.Hang{}),
		"exits after its turn":    {Turn: stubagent.Steps{stubagent.End(acp.StopEndTurn), stubagent.Exit(1)}},
	} {
		t.Run(name, func(t *testing.T) {
			poolTest(t, scenario, driver.PoolConfig{Size: 1, MaxUses: 9}, nil, func(t *testing.T, p poolRig) {
				lease := p.acquire()
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				if session, err := lease.Agent().NewSession(ctx, driver.SessionConfig{}); err == nil {
					_, _ = session.Run(ctx, driver.Text("task"))
				}
				synctest.Wait()
				lease.Release()
				p.acquire()
				p.want(driver.PoolStats{Leased: 1, Starts: 2, Leases: 2})
			})
		})
	}
}

// A poolFrozenConn loses what is written to it, once frozen.
type poolFrozenConn struct {
	driver.Conn
	frozen *atomic.Pointer[driver.Conn]
}

func (c poolFrozenConn) WriteMessage(ctx context.Context, msg []byte) error {
	if frozen := c.frozen.Load(); frozen != nil && *frozen == c.Conn {
		return nil
	}
	return c.Conn.WriteMessage(ctx, msg)
}

func TestPoolReplacesAnAgentThatFrozeWhileIdle(t *testing.T) {
	for _, used := range []bool{false, true} {
		var latest, frozen atomic.Pointer[driver.Conn]
		dial := func(_ context.Context, stub *stubtest.Stub) (driver.Conn, error) {
			conn := stub.Conn()
			latest.Store(&conn)
			return poolFrozenConn{conn, &frozen}, nil
		}
		poolTest(t, poolEcho, driver.PoolConfig{Size: 1, Warm: 1, MaxUses: 9}, dial, func(t *testing.T, p poolRig) {
			if used {
				p.run("first")
				synctest.Wait()
			} else {
				time.Sleep(time.Minute)
			}
			frozen.Store(latest.Load())
			p.run("second")
			if starts := p.Stats().Starts; starts != 2 {
				t.Errorf("%d starts", starts)
			}
		})
	}
}

func TestPoolNeverRunsATaskTwice(t *testing.T) {
	poolTest(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Say("half"), stubagent.Exit(1)}}, driver.PoolConfig{Warm: 2}, nil, func(t *testing.T, p poolRig) {
		result, err := p.Run(t.Context(), driver.SessionConfig{}, driver.Text("task"))
		if !errors.Is(err, driver.ErrDisconnected) || result.Text != "half" {
			t.Errorf("got %q, %v", result.Text, err)
		}
		time.Sleep(time.Hour)
		if n := len(p.stub.Received(acp.MethodSessionPrompt)); n != 1 {
			t.Errorf("prompted %d times", n)
		}
	})
}

var errPoolDial = errors.New("no route")

func TestPoolBacksOffWhileStartsFail(t *testing.T) {
	var at []time.Duration
	var began time.Time
	dial := func(_ context.Context, stub *stubtest.Stub) (driver.Conn, error) {
		if at == nil {
			began = time.Now()
		}
		if at = append(at, time.Since(began)/time.Millisecond); len(at) < 10 {
			return nil, errPoolDial
		}
		return stub.Conn(), nil
	}
	poolTest(t, poolEcho, driver.PoolConfig{Warm: 1}, dial, func(t *testing.T, p poolRig) {
		time.Sleep(time.Second)
		if err := p.Stats().StartErr; !errors.Is(err, errPoolDial) {
			t.Errorf("StartErr = %v", err)
		}
		time.Sleep(time.Hour)
		p.want(driver.PoolStats{Idle: 1, Starts: 1, FailedStarts: 9})
		if diff := cmp.Diff([]time.Duration{0, 100, 300, 700, 1500, 3100, 6300, 12700, 22700, 32700}, at); diff != "" {
			t.Error(diff)
		}
	})
}

func TestPoolBacksOffWhileSparesDie(t *testing.T) {
	scenario := poolOn(acp.MethodInitialize, stubagent.Proceed{}, stubagent.Sleep(time.Millisecond), stubagent.Exit(1))
	poolTest(t, scenario, driver.PoolConfig{Warm: 1}, nil, func(t *testing.T, p poolRig) {
		time.Sleep(30 * time.Second)
		p.want(driver.PoolStats{Starts: 9})
	})
}

func TestPoolTellsEveryWaiterThatStartsKeepFailing(t *testing.T) {
	dial := func(context.Context, *stubtest.Stub) (driver.Conn, error) {
		time.Sleep(time.Second)
		return nil, errPoolDial
	}
	poolTest(t, poolEcho, driver.PoolConfig{Size: 2}, dial, func(t *testing.T, p poolRig) {
		began := time.Now()
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() {
				if _, err := p.Acquire(t.Context()); !errors.Is(err, errPoolDial) {
					t.Errorf("got %v", err)
				}
			})
		}
		if wg.Wait(); time.Since(began) != 3300*time.Millisecond {
			t.Errorf("took %v, want three attempts", time.Since(began))
		}
	})
}

func TestPoolFailsOneWaiterForOneFailedStart(t *testing.T) {
	var dials atomic.Int32
	dial := func(_ context.Context, stub *stubtest.Stub) (driver.Conn, error) {
		if time.Sleep(time.Second); dials.Add(1)%4 == 0 {
			return nil, errPoolDial
		}
		return stub.Conn(), nil
	}
	poolTest(t, poolEcho, driver.PoolConfig{Size: 1}, dial, func(t *testing.T, p poolRig) {
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() { _, _ = p.Run(t.Context(), driver.SessionConfig{}, driver.Text("task")) })
		}
		wg.Wait()
		p.want(driver.PoolStats{Starts: 15, FailedStarts: 5, Leases: 15})
	})
}

func TestPoolGivesUpAStartThatNobodyWaitsFor(t *testing.T) {
	poolTest(t, poolOn(acp.MethodInitialize, stubagent.Hang{}), driver.PoolConfig{}, nil, func(t *testing.T, p poolRig) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := p.Acquire(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		p.want(driver.PoolStats{})
	})
}

func TestPoolShutsDownUnderOneDeadline(t *testing.T) {
	scenario := stubagent.Scenario{Turn: stubagent.Steps{stubagent.Hang{}}}
	poolTest(t, scenario, driver.PoolConfig{Size: 20}, poolSlowly, func(t *testing.T, p poolRig) {
		p.acquire().Discard()
		p.acquire() // and never released
		var wg sync.WaitGroup
		for range 30 {
			wg.Go(func() {
				if _, err := p.Run(t.Context(), driver.SessionConfig{}, driver.Text("task")); !errors.Is(err, driver.ErrClosed) {
					t.Errorf("got %v", err)
				}
			})
		}
		time.Sleep(3 * time.Second)
		p.want(driver.PoolStats{Leased: 19, Stopping: 1, Waiting: 12, Starts: 20, Leases: 20})
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 7*time.Second)
		defer cancel()
		if err := p.Shutdown(ctx); err != nil || time.Since(began) != 7*time.Second {
			t.Errorf("Shutdown = %v after %v", err, time.Since(began))
		}
		wg.Wait()
		p.want(driver.PoolStats{Leased: 1, Starts: 20, Leases: 20})
		if _, err := p.Acquire(t.Context()); !errors.Is(err, driver.ErrClosed) {
			t.Errorf("afterwards Acquire = %v", err)
		}
	})
}

// A poolCountedConn is counted until it has been shut down.
type poolCountedConn struct {
	driver.Conn
	open *atomic.Int32
}

func (c poolCountedConn) Shutdown(ctx context.Context) error {
	defer c.open.Add(-1)
	time.Sleep(time.Second)
	return c.Conn.Shutdown(ctx)
}

// Whole seconds make timers, releases, cancellations and the close coincide.
func TestPoolKeepsItsBoundAndItsSlotsWhateverCoincides(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		seconds := func(n int) time.Duration { return time.Duration(random.IntN(n)) * time.Second }
		cfg := driver.PoolConfig{Size: 2 + random.IntN(3), Warm: random.IntN(3), MaxUses: random.IntN(4), MaxAge: seconds(6), MaxIdle: seconds(3)}
		var open, dials atomic.Int32
		dial := func(_ context.Context, stub *stubtest.Stub) (driver.Conn, error) {
			if n := open.Add(1); int(n) > cfg.Size {
				t.Errorf("seed %d: %d agents in %d slots", seed, n, cfg.Size)
			}
			if time.Sleep(time.Second); dials.Add(1)%7 == 0 {
				open.Add(-1)
				return nil, errPoolDial
			}
			return poolCountedConn{stub.Conn(), &open}, nil
		}
		poolTest(t, poolEcho, cfg, dial, func(t *testing.T, p poolRig) {
			var wg sync.WaitGroup
			var held sync.Map
			for range 30 {
				arrive, patience, work, ending := seconds(20), seconds(8), seconds(3), random.IntN(4)
				wg.Go(func() {
					time.Sleep(arrive)
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					lease, err := p.Acquire(ctx)
					if err != nil {
						return
					}
					defer lease.Release()
					if _, twice := held.LoadOrStore(lease.Agent(), true); twice {
						t.Errorf("seed %d: one agent has two leases", seed)
					}
					time.Sleep(work)
					if held.Delete(lease.Agent()); ending == 0 {
						lease.Discard()
					} else if ending == 1 {
						_ = lease.Agent().Close()
					}
				})
			}
			time.Sleep(10*time.Second + seconds(20))
			if err := p.Close(); err != nil || open.Load() != 0 {
				t.Errorf("seed %d: Close = %v, with %d agents left", seed, err, open.Load())
			}
			wg.Wait()
			s := p.Stats()
			p.want(driver.PoolStats{Starts: s.Starts, FailedStarts: s.FailedStarts, Leases: s.Leases})
		})
	}
}

func TestPoolReportsAMissingProgram(t *testing.T) {
	pool, err := driver.NewPool(driver.Command{Path: filepath.Join(t.TempDir(), "absent")}, driver.PoolConfig{Warm: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	if _, err := pool.Acquire(t.Context()); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("got %v", err)
	}
}

func TestPoolAgentsShareStderrButNoTranscript(t *testing.T) {
	dir := t.TempDir()
	var stderr bytes.Buffer
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Stderr("x")}})
	pool, err := driver.NewPool(stub.Command(), driver.PoolConfig{Options: driver.Options{Record: filepath.Join(dir, "run.jsonl"), Stderr: &stderr}})
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			if _, err := pool.Run(t.Context(), driver.SessionConfig{}, driver.Text("the task")); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if err := pool.Close(); err != nil {
		t.Error(err)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "run-*.jsonl"))
	if len(files) != 3 || stderr.String() != "xxx" {
		t.Errorf("transcripts %q, stderr %q", files, &stderr)
	}
	for _, file := range files {
		if data, err := os.ReadFile(file); err != nil || bytes.Count(data, []byte("the task")) != 1 {
			t.Errorf("%s: %v\n%s", file, err, data)
		}
	}
}
