package driver_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

func TestWaitOnAGoroutineThatOnUpdateWaitsForReturns(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{OnUpdate: func(n driver.SessionUpdate) {
			waiting := start(n.Turn.Wait)
			<-waiting.done
			same(t, "x", waiting.value.Text)
		}})
		turn, prompt := p.prompt(t.Context(), s)
		outside := start(turn.Wait)
		synctest.Wait()
		p.say("s", "x")
		p.end(prompt, acp.StopEndTurn)
		time.Sleep(5 * time.Second)
		outside.must(t)
		if !strings.Contains(p.logged(), "did not wait for OnUpdate") {
			t.Errorf("the log is %q", p.logged())
		}
	})
}

func TestWaitOutlastsASlowOnUpdate(t *testing.T) {
	for name, first := range map[string]time.Duration{"no call is running": 0, "a call is running, and ends": 4 * time.Second} {
		t.Run(name, func(t *testing.T) {
			playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
				var d diary
				s := p.session("s", driver.SessionConfig{OnUpdate: func(n driver.SessionUpdate) {
					time.Sleep(map[string]time.Duration{"first": first, "last": time.Hour}[describe(n.Update)])
					d.note(n)
				}})
				turn, prompt := p.prompt(t.Context(), s)
				p.say("s", "first")
				waiting := start(turn.Wait)
				synctest.Wait()
				p.say("s", "last")
				p.end(prompt, acp.StopEndTurn)
				<-waiting.done
				same(t, []string{"first in turn", "last in turn"}, d.read())
				same(t, 1, strings.Count(p.logged(), "held up by a call of OnUpdate"))
			})
		})
	}
}

func TestAnUnrelatedHookIsNoReasonToSkipAWait(t *testing.T) {
	var d diary
	var seen [][]string
	slow := driver.SessionConfig{OnUpdate: func(n driver.SessionUpdate) { time.Sleep(time.Minute); d.note(n) }}
	opts := driver.Options{OnNotification: func(m driver.VendorMessage) {
		s, err := m.Agent.LoadSession(context.Background(), "s", slow)
		if seen = append(seen, d.read()); err == nil {
			_, _ = s.Run(context.Background(), driver.Text("go"))
			seen = append(seen, d.read())
		}
	}}
	play(t, `"agentCapabilities":{"loadSession":true}`, opts, func(t *testing.T, p *puppet) {
		p.send(`"method":"_x"`)
		load := p.expect(acp.MethodSessionLoad)
		p.say("s", "old")
		p.reply(load, `{}`)
		time.Sleep(time.Hour)
		prompt := p.expect(acp.MethodSessionPrompt)
		p.say("s", "new")
		p.end(prompt, acp.StopEndTurn)
		time.Sleep(time.Hour)
	})
	same(t, [][]string{{"old replayed"}, {"old replayed", "new in turn"}}, seen)
}

func TestWaitContextGivesUpAndLeavesTheTurnAlone(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		stuck := make(chan struct{})
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{OnUpdate: func(driver.SessionUpdate) { <-stuck }}))
		wait := func() (driver.Result, error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return turn.WaitContext(ctx)
		}
		_, err := wait()
		wantErr(t, err, context.DeadlineExceeded)
		p.expectSilence()

		p.say("s", "x")
		p.end(prompt, acp.StopEndTurn)
		result, err := wait()
		wantErr(t, err, context.DeadlineExceeded)
		same(t, "x", result.Text)

		close(stuck)
		synctest.Wait()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if result, err := turn.WaitContext(ended); err != nil || !result.Completed() {
			t.Errorf("a turn that is over gives %+v, %v", result, err)
		}
	})
}

func TestShutdownWithAnEndedContextWaitsOnlyForAHookThatKeepsUp(t *testing.T) {
	for delay, want := range map[time.Duration]bool{10 * time.Millisecond: true, time.Minute: false} {
		var sawExit atomic.Bool
		opts := driver.Options{OnEvent: func(e driver.Event) {
			if e.Kind == driver.EventExit {
				time.Sleep(delay)
				sawExit.Store(true)
			}
		}}
		play(t, nothing, opts, func(t *testing.T, p *puppet) {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			began := time.Now()
			report, err := p.agent.Shutdown(ctx)
			if took := time.Since(began); err != nil || took > time.Second/2 || sawExit.Load() != want {
				t.Errorf("Shutdown took %v and gave %v; the hook saw the exit: %v", took, err, sawExit.Load())
			}
			same(t, "exited with an unknown status", report.Exit.String())
			same(t, teardown.EvidenceNone, report.Evidence)
			time.Sleep(delay)
		})
	}
}
