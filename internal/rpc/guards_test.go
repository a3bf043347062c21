package rpc

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func wantSame[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func untilCancelled(ctx context.Context) (any, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// unread returns the frames that wait for the peer.
func (p *peer) unread() (frames []string) {
	for {
		synctest.Wait()
		select {
		case frame := <-p.out:
			frames = append(frames, frame)
		default:
			return frames
		}
	}
}

func TestRequestsAreBoundedUntilTheirAnswersAreWritten(t *testing.T) {
	for name, c := range map[string]struct{ fit, size int }{"number": {maxRequests, 1}, "bytes": {5, 64 << 20}} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, conn *Conn, p *peer) {
				var table Requests[int]
				serve := func() {
					table.Serve(t.Context(), &Request{conn: conn, id: "1", size: c.size}, 0, func(context.Context) (any, error) { return "ok", nil })
					synctest.Wait()
				}
				for range 2 { // the second round needs the room that the first gave back
					for range c.fit + 1 {
						serve()
					}
					answers := p.unread()
					wantSame(t, c.fit, strings.Count(strings.Join(answers, ""), `"ok"`))
					wantSame(t, true, strings.Contains(answers[c.fit], "too many requests"))
				}
			})
		})
	}
}

func TestARequestIsAnsweredOnceThoughItsHandlerGoesOn(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		var table Requests[int]
		for _, id := range []string{"1", "2"} {
			table.Serve(t.Context(), &Request{conn: c, id: id, Fallback: "fallback"}, 0, untilCancelled)
		}
		table.Cancel("2")
		wantSame(t, []string{`{"jsonrpc":"2.0","id":2,"result":"fallback"}`}, p.unread())
	})
}

func TestARequestServedAfterTheFailureIsCancelled(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, _ *peer) {
		var table Requests[int]
		c.Fail(errors.New("over"))
		table.Serve(t.Context(), &Request{conn: c, id: "1"}, 0, untilCancelled)
		synctest.Wait()
		wantSame(t, 0, len(table.open))
	})
}

func TestNoRequestIsTakenAndNothingSentAfterTheFailure(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		c.cfg.Request = func(*Request, []byte) { t.Error("a request was passed on") }
		first := errors.New("first")
		c.Fail(first)
		c.Fail(errors.New("second"))
		p.in <- `{"jsonrpc":"2.0","method":"m","id":1}`
		p.in <- `{"id":2,` + chunk[1:]
		if _, err := c.Go("m", nil, nil); !errors.Is(err, first) || len(p.unread()) > 0 || c.out.last != nil || p.updates != 1 {
			t.Errorf("error %v, %d updates, queued %v", err, p.updates, c.out.last)
		}
	})
}

func TestOnlyAFewLargeAnswersAreBuiltAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		built := make(chan struct{}, 9)
		for range cap(built) {
			go func() {
				_ = (&Request{conn: c, id: "1"}).ReplyLarge(t.Context(), func() (any, error) { built <- struct{}{}; return "", nil })
			}()
		}
		synctest.Wait()
		wantSame(t, maxLargeAnswers, len(built))
		wantSame(t, cap(built), len(p.unread()))
	})
}

func TestAnUpdateSentAsARequestIsAnsweredUnlessItsIDIsNull(t *testing.T) {
	bubble(t, func(t *testing.T, _ *Conn, p *peer) {
		p.in <- `{"id":null,` + chunk[1:]
		p.in <- `{"id":5,` + chunk[1:]
		wantSame(t, []string{`{"jsonrpc":"2.0","id":5,"result":{}}`}, p.unread())
	})
}

func TestACallThatWasGivenUpOnIsUnansweredUntilItsAnswer(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		const calls = maxKeptIDs + 10
		for range calls {
			call, _ := c.Go("m", nil, func([]byte, error) { t.Error("an answer was passed on") })
			<-p.out
			c.Abandon(call)
		}
		wantSame(t, []int{calls, maxKeptIDs}, []int{c.Unanswered(), len(c.calls.open)})
		p.in <- answer
		synctest.Wait()
		wantSame(t, calls-1, c.Unanswered())
	})
}

func TestALateResultGoesOnlyToOnLate(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var got []string
		_ = c.Call(ctx, "m", nil, func([]byte) error { got = append(got, "onResult"); return nil }, func([]byte) { got = append(got, "onLate") })
		p.in <- answer
		wantSame(t, 2, len(p.unread())) // the call and its cancellation
		wantSame(t, []string{"onLate"}, got)
	})
}

func TestQuotedRequestsThatAwaitARefusalAreBounded(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		p.in <- `[debug] {"jsonrpc":"2.0","method":"m","id":"` + strings.Repeat("x", maxCharge) + `"}`
		for id := range 2 * maxLostRequests {
			p.in <- fmt.Sprintf(`[debug] {"jsonrpc":"2.0","method":"m","id":%d}`, id)
		}
		time.Sleep(c.cfg.Grace)
		answers := p.unread()
		wantSame(t, maxLostRequests, len(answers))
		wantSame(t, false, strings.Contains(answers[0], "xxx"))
	})
}

// A tapped message must not be seen before the request that it answers.
func TestTheTapWaitsForAWriteUnderWay(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		c.cfg.Tap = func(bool, []byte) {
			if c.out.mu.TryLock() {
				c.out.mu.Unlock()
				t.Error("the tap ran without the outbox's lock")
			}
		}
		p.in <- chunk
		synctest.Wait()
	})
}
