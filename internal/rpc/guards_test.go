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
	"github.com/sourcegraph/jsonrpc2"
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

// With the lock, an answer cannot be tapped before the request that is being written.
func TestTheTapRunsUnderTheOutboxsLock(t *testing.T) {
	var conn *Conn
	bubble(t, func(_ *testing.T, c *Conn, p *peer) {
		conn = c
		p.in <- chunk
		synctest.Wait()
	}, func(cfg *Config, _ *peer) {
		cfg.Tap = func(bool, []byte) {
			if conn.out.mu.TryLock() {
				conn.out.mu.Unlock()
				t.Error("the tap ran without the lock")
			}
		}
	})
}

func TestARequestIsOwedWhileItsLargeAnswerIsBuilt(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, _ *peer) {
		r := &Request{conn: c, id: "1"}
		_ = r.ReplyLarge(t.Context(), func() (any, error) {
			wantSame(t, true, r.Owed())
			return nil, context.Canceled
		})
	})
}

// A fakeStream takes a write at once, unless the message is "slow".
type fakeStream struct {
	*peer
	tried []string
}

var errSkippable = errors.New("this line cannot be read")

func (*fakeStream) Buffered() bool             { return false }
func (*fakeStream) Recoverable(err error) bool { return errors.Is(err, errSkippable) }

func (s *fakeStream) TryWriteMessage(msg []byte) bool {
	s.tried = append(s.tried, string(msg))
	return !strings.Contains(string(msg), "slow")
}

func (s *fakeStream) ReadMessage() ([]byte, error) {
	line, err := s.peer.ReadMessage()
	if string(line) == "unreadable" {
		return nil, errSkippable
	}
	return line, err
}

func overStream(cfg *Config, p *peer) { cfg.Stream = &fakeStream{peer: p} }

func TestNoFrameOvertakesAQueuedOne(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		c.Notify("slow", nil)
		c.Notify("next", nil)
		wantSame(t, []string{`{"jsonrpc":"2.0","method":"slow"}`, `{"jsonrpc":"2.0","method":"next"}`}, p.unread())
		wantSame(t, 0, c.out.charged)
	}, overStream)
}

func TestThePeerIsStillReadAfterAnErrorThatFailsTheConnection(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		p.in <- "unreadable"
		p.in <- chunk
		if synctest.Wait(); !errors.Is(c.Err(), errSkippable) || p.updates != 1 {
			t.Errorf("error %v, and %d updates", c.Err(), p.updates)
		}
	}, overStream)
}

func TestNothingIsQueuedPastTheOutboxsBound(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, _ *peer) {
		c.out.charged = maxCharged + 1
		c.Notify("m", nil)
		wantSame(t, 0, len(c.cfg.Stream.(*fakeStream).tried))
	}, overStream)
}

func TestACallWhoseContextHasEndedIsNotSent(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, _ *peer) {
		if err := c.Call(ended, "m", nil, nil, nil); !errors.Is(err, context.Canceled) || c.calls.lastID != 0 {
			t.Errorf("error %v after %d calls", err, c.calls.lastID)
		}
	})
}

func TestACallThatIsOverIsKeptNowhere(t *testing.T) {
	for name, end := range map[string]func(*Conn, *peer, *Call){
		"withdrawn":             func(c *Conn, _ *peer, call *Call) { c.Abandon(call) },
		"answered by string id": func(_ *Conn, p *peer, _ *Call) { p.unread(); p.in <- `{"id":"1","result":0}` },
		"given up on, answered": func(c *Conn, p *peer, call *Call) { p.unread(); c.Abandon(call); p.in <- `{"id":"1","result":0}` },
		"answered, given up on": func(c *Conn, p *peer, call *Call) { p.unread(); p.in <- answer; synctest.Wait(); c.giveUp(call) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, c *Conn, p *peer) {
				c.Notify("ahead", nil)
				call, _ := c.Go("m", nil, func([]byte, error) {})
				end(c, p, call)
				p.unread()
				wantSame(t, 0, c.Unanswered())
				// jsonrpc2 refuses an id that it still holds.
				if _, err := c.lib.DispatchCall(t.Context(), "m", nil, jsonrpc2.PickID(jsonrpc2.ID{Num: call.id})); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

// A matchingDecoder takes every chunk on the fast path.
type matchingDecoder struct{ updateCounter }

func (*matchingDecoder) Match(line []byte) bool { return string(line) == chunk }

func TestWhatEndsAWaitAfterASilence(t *testing.T) {
	const lost, nameless, quoted = `{"id":1,"result":{oops`, `{"jsonrpc":"2.`, `[debug] {"id":9,"method":"m"}`
	for name, c := range map[string]struct {
		lines        []string // half a grace apart
		owed, failed bool
	}{
		"a lost answer, though the peer waits for us": {[]string{lost, nameless, "", ""}, true, true},
		"no quoted request while it waits for us":     {[]string{quoted, "", ""}, true, false},
		"nothing while chunks come":                   {[]string{lost, chunk, chunk, chunk}, false, false},
		"nothing after a second answer to a call":     {[]string{`{"id":2,"result":{"key":1}}`, `{"id":2,"result":{"key":1}}`, "", ""}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, conn *Conn, p *peer) {
				failed := make(chan error, 1)
				_, _ = conn.Go("m", nil, func(_ []byte, err error) { failed <- err })
				_, _ = conn.Go("m", nil, func([]byte, error) {})
				p.unread()
				for _, line := range c.lines {
					p.in <- line
					time.Sleep(conn.cfg.Grace / 2)
				}
				sent := p.unread()
				wantSame(t, []bool{c.failed, c.failed}, []bool{len(failed) > 0, len(sent) > 0})
				conn.Fail(errors.New("over"))
			}, func(cfg *Config, _ *peer) {
				cfg.Updates, cfg.Owed, cfg.ResultKey = new(matchingDecoder), func() bool { return c.owed }, func(string) string { return "key" }
			})
		})
	}
}

func TestARequestThatThePeerMayMakeIsNoEcho(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		_, _ = c.Go("m", nil, nil)
		p.in <- <-p.out
		wantSame(t, []string{`{"jsonrpc":"2.0","id":1,"result":""}`}, p.unread())
	})
}

func TestALineThatQuotesMessagesIsTappedOnceAndWhole(t *testing.T) {
	line := "[debug] " + chunk + chunk + " queued"
	var tapped []string
	bubble(t, func(t *testing.T, _ *Conn, p *peer) {
		p.in <- line
		synctest.Wait()
		wantSame(t, []string{line}, tapped)
	}, func(cfg *Config, _ *peer) {
		cfg.Tap = func(_ bool, frame []byte) { tapped = append(tapped, string(frame)) }
	})
}

// An overwritingStream reads each line into the same buffer.
type overwritingStream struct {
	fakeStream
	buf [1024]byte
}

func (s *overwritingStream) ReadMessage() ([]byte, error) {
	line, err := s.peer.ReadMessage()
	return append(s.buf[:0], line...), err
}

func TestACopyIsKnownAfterAReadOverwroteTheOriginal(t *testing.T) {
	for _, lines := range [][]string{{chunk, "echo " + chunk}, {"echo " + chunk, chunk}} {
		bubble(t, func(t *testing.T, _ *Conn, p *peer) {
			p.in <- lines[0]
			p.in <- lines[1]
			synctest.Wait()
			wantSame(t, updateCounter(1), p.updates)
		}, func(cfg *Config, p *peer) { cfg.Stream = &overwritingStream{fakeStream: fakeStream{peer: p}} })
	}
}
