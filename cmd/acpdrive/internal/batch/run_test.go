package batch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

var moods = stubagent.Scenario{Prompts: []stubagent.Prompt{
	{Match: "crash", Steps: stubagent.Steps{stubagent.Say("half"), stubagent.Exit(1)}},
	{Match: "refuse", Steps: stubagent.Steps{stubagent.End(acp.StopRefusal)}},
	{Match: "wait", Steps: stubagent.Steps{stubagent.AwaitCancel{}, stubagent.End(acp.StopEndTurn)}},
}}

func dialPool(t testing.TB, cfg driver.PoolConfig, dial func() (driver.Conn, error)) *driver.Pool {
	t.Helper()
	pool, err := driver.NewDialPool(func(context.Context) (driver.Conn, error) { return dial() }, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func stubPool(t *testing.T, stub *stubtest.Stub, size int) *driver.Pool {
	return dialPool(t, driver.PoolConfig{Size: size}, func() (driver.Conn, error) { return stub.Conn(), nil })
}

func wantResults(t *testing.T, path string, want ...string) {
	t.Helper()
	var got []string
	for line := range strings.Lines(read(t, path)) {
		var r Result
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		got = append(got, strings.TrimSpace(fmt.Sprint(r.ID, " ", r.Status, " ", r.Text)))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("results (-want +got):\n%s", diff)
	}
}

func TestASecondRunDoesOnlyWhatIsNotOK(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tasks, results := files(t, tasksOf("a", "crash", "refuse", "wait", "b"), "")
		for _, scenario := range []stubagent.Scenario{moods, {}, moods} {
			b := open(t, tasks, results)
			if err := b.Run(t.Context(), Config{Pool: stubPool(t, stubtest.New(t, scenario), 1), Session: driver.SessionConfig{Timeout: time.Minute}}); err != nil {
				t.Fatal(err)
			}
			_ = b.Close()
		}
		wantResults(t, results, "a ok a", "crash error half", "refuse stopped", "wait timeout", "b ok b", "crash ok crash", "refuse ok refuse", "wait ok wait")
	})
}

func TestResultsAreOnDiskAsTheyComeAndAnInterruptIsNoSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tasks, results := files(t, tasksOf("a", "wait", "never"), "")
		ctx, cancel := context.WithCancel(t.Context())
		b, pool, done := open(t, tasks, results), stubPool(t, stubtest.New(t, moods), 1), make(chan error)
		go func() { done <- b.Run(ctx, Config{Pool: pool}) }()
		synctest.Wait()
		wantResults(t, results, "a ok a")
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
		wantResults(t, results, "a ok a", "wait cancelled")
	})
}

func TestAFailedStartCostsNoTaskUntilNoneSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tasks, results := files(t, tasksOf("a", "b", "c", "d"), "")
		stub, broken := stubtest.New(t, moods), errors.New("broken")
		var dials atomic.Int32
		pool := dialPool(t, driver.PoolConfig{Size: 1}, func() (driver.Conn, error) {
			if n := dials.Add(1); n == 3 || n == 6 {
				return stub.Conn(), nil
			}
			return nil, broken
		})
		if err := open(t, tasks, results).Run(t.Context(), Config{Pool: pool}); !errors.Is(err, broken) {
			t.Errorf("got %v", err)
		}
		wantResults(t, results, "a ok a", "b ok b", "c error")
	})
}

func TestADemandForAuthenticationEndsTheBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tasks, results := files(t, tasksOf("a", "b"), "")
		pool := stubPool(t, stubtest.New(t, stubagent.Scenario{RequireAuth: acp.MethodSessionNew}), 1)
		if err := open(t, tasks, results).Run(t.Context(), Config{Pool: pool}); !errors.Is(err, acp.ErrAuthRequired) {
			t.Errorf("got %v", err)
		}
		wantResults(t, results, "a error")
	})
}

func TestASessionThatNeverOpensTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tasks, results := files(t, tasksOf("a", "b"), "")
		pool := stubPool(t, stubtest.New(t, stubagent.Scenario{On: map[string]stubagent.Steps{acp.MethodSessionNew: {stubagent.Hang{}}}}), 1)
		if err := open(t, tasks, results).Run(t.Context(), Config{Pool: pool, OpenTimeout: time.Minute}); err != nil {
			t.Error(err)
		}
		wantResults(t, results, "a timeout", "b timeout")
	})
}

func TestAResultThatCannotBeSavedEndsTheBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tasks, results := files(t, tasksOf("wait", "a", "never"), "")
		b, stub := open(t, tasks, results), stubtest.New(t, moods)
		_ = b.journal.file.Close()
		err := b.Run(t.Context(), Config{Pool: stubPool(t, stub, 2), OnResult: func(r Result) { t.Errorf("%s was reported", r.ID) }})
		if n := len(stub.Received(acp.MethodSessionPrompt)); !errors.Is(err, os.ErrClosed) || n > 2 {
			t.Errorf("got %v after %d prompts", err, n)
		}
	})
}

// BenchmarkBatch runs tasks on stubs in memory, and then opens the finished
// batch again. Its costs for each task must not grow with their number.
func BenchmarkBatch(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		ids := make([]string, n)
		for i := range ids {
			ids[i] = strconv.Itoa(i)
		}
		tasks, results := files(b, tasksOf(ids...), "")
		measure := func(name string, fresh bool) {
			b.Run(fmt.Sprintf("%s/tasks=%d", name, n), func(b *testing.B) {
				pool := dialPool(b, driver.PoolConfig{Size: 8, MaxUses: 20}, dialEcho)
				b.ReportAllocs()
				for b.Loop() {
					if fresh {
						write(b, results, "")
					}
					batch, err := openFiles(tasks, results, "")
					if err != nil {
						b.Fatal(err)
					}
					if err := errors.Join(batch.Run(b.Context(), Config{Pool: pool}), batch.Close()); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/task")
			})
		}
		measure("run", true)
		measure("resume", false)
	}
}

// dialEcho keeps no record of what the stub receives, as stubtest would.
func dialEcho() (driver.Conn, error) {
	ours, theirs := net.Pipe()
	go func() {
		defer theirs.Close()
		_ = stubagent.Serve(context.Background(), theirs, theirs, stubagent.Scenario{}, nil)
	}()
	return stdio.NewStream(ours, ours, nil), nil
}
