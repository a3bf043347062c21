package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// A peer reads only when the test does.
type peer struct {
	in, out  chan string
	writeErr error
	updates  updateCounter
}

func (p *peer) ReadMessage() ([]byte, error) {
	if line, ok := <-p.in; ok {
		return []byte(line), nil
	}
	return nil, io.EOF
}

func (p *peer) WriteMessage(ctx context.Context, msg []byte) error {
	if p.writeErr != nil {
		return p.writeErr
	}
	select {
	case p.out <- string(msg):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// An updateCounter takes any object as an update.
type updateCounter int

func (*updateCounter) Method() string    { return "session/update" }
func (*updateCounter) Match([]byte) bool { return false }
func (*updateCounter) Learn([]byte)      {}
func (*updateCounter) Reset()            {}
func (n *updateCounter) Deliver(int)     { *n++ }

func (*updateCounter) Decode(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil, errors.New("not an object")
	}
	end, err := jsonscan.ValueEnd(data)
	return data[end:], err
}

func encodeAnswer(_ *Request, result any, err error) ([]byte, bool) {
	if err != nil {
		result = err.Error()
	}
	data, _ := json.Marshal(result)
	return data, err != nil
}

func bubble(t *testing.T, test func(*testing.T, *Conn, *peer), options ...func(*Config, *peer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := &peer{in: make(chan string), out: make(chan string)}
		cfg := Config{
			Updates:      &p.updates,
			Request:      func(r *Request, params []byte) { r.Reply(string(params), nil) },
			Pause:        func() {},
			EncodeAnswer: encodeAnswer,
			DecodeError:  func(member []byte) error { return errors.New(string(member)) },
			Fault:        func(Fault, string, []byte) {},
			Serves:       func(string) bool { return true },
			ResultKey:    func(string) string { return "" },
			Grace:        time.Hour,
			Owed:         func() bool { return false },
			Explain:      func(err error) error { return err },
			Failed:       func(error) {},
			Logger:       slog.New(slog.DiscardHandler),
		}
		for _, option := range options {
			option(&cfg, p)
		}
		c := New(p, cfg)
		c.Start()
		defer close(p.in)
		test(t, c, p)
	})
}

func TestRequestIDsAreEchoedAsSpelled(t *testing.T) {
	bubble(t, func(t *testing.T, _ *Conn, p *peer) {
		for _, id := range []string{`0`, `-1`, `9007199254740993`, `1.50`, `"a\u002d1"`, `""`, `null`} {
			p.in <- `{"jsonrpc":"2.0","method":"m","id":` + id + `}`
			if diff := cmp.Diff(`{"jsonrpc":"2.0","id":`+id+`,"result":""}`, <-p.out); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		}
	})
}

func TestAnswerToNoCallEndsNone(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		var got []string
		if _, err := c.Go("m", nil, func(result []byte, err error) { got = append(got, fmt.Sprint(string(result), err)) }); err != nil {
			t.Fatal(err)
		}
		<-p.out
		for _, members := range []string{`"id":null,"error":{"code":-32700,"message":""}`, `"id":0,"result":0`, `"id":2,"result":2`, `"id":"1","result":1,"error":null`, `"id":1,"result":3`} {
			p.in <- `{"jsonrpc":"2.0",` + members + `}`
		}
		synctest.Wait()
		if diff := cmp.Diff([]string{"1<nil>"}, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestCallCancelledBehindABlockedWriteIsNeverSent(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		c.Notify("first", nil)
		ctx, cancel := context.WithCancel(t.Context())
		failed := make(chan error)
		go func() { failed <- c.Call(ctx, "withdrawn", nil, nil, nil) }()
		p.in <- chunk
		synctest.Wait()
		cancel()
		if err := <-failed; !errors.Is(err, context.Canceled) || p.updates != 1 {
			t.Errorf("error %v after %d updates", err, p.updates)
		}
		c.Notify("last", nil)
		if got := <-p.out + <-p.out; !strings.Contains(got, "first") || !strings.Contains(got, "last") {
			t.Errorf("the peer read %s", got)
		}
	})
}

func TestPeerThatReadsNoAnswersCannotFillMemory(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		c.out.charged = maxCharged - 10_000
		for range 100 {
			p.in <- `{"jsonrpc":"2.0","method":"m","id":1}`
		}
		if synctest.Wait(); !errors.Is(c.Err(), ErrOverflow) {
			t.Errorf("error = %v, want ErrOverflow", c.Err())
		}
	})
}

func TestFailedWriteWaitsForWhatThePeerWrote(t *testing.T) {
	bubble(t, func(t *testing.T, c *Conn, p *peer) {
		p.writeErr = io.ErrClosedPipe
		c.Notify("m", nil)
		if synctest.Wait(); c.Err() != nil {
			t.Fatalf("failed at once with %v", c.Err())
		}
		if err := c.Call(t.Context(), "m", nil, nil, nil); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("error = %v", err)
		}
	})
}

// jsonrpc2 reads some of these responses, and would close the connection on others.
func TestEveryResponseReachesItsCallAndLeavesTheConnectionOpen(t *testing.T) {
	large := `"` + strings.Repeat("x", maxLibraryResponse) + `"`
	for members, want := range map[string]string{
		`"id":1,"result":{"a": "<"}`:              `{"a": "<"} <nil>`,
		`"id":1,"result":null`:                    `null <nil>`,
		`"id":1`:                                  `null <nil>`,
		`"id":1.0,"result":2`:                     `2 <nil>`,
		`"id":1,"result":1e999`:                   `1e999 <nil>`,
		`"id":1,"result":2,"Method":"m"`:          `2 <nil>`,
		`"id":1,"result":2,"ID":2`:                `2 <nil>`,
		`"id":1,"result":` + large:                large + ` <nil>`,
		`"id":1,"error":{"code":7,"message":"m"}`: ` {"code":7,"message":"m"}`,
		`"id":1,"error":{"why":"x"}`:              ` {"why":"x"}`,
		`"id":1,"error":"boom"`:                   ` "boom"`,
	} {
		bubble(t, func(t *testing.T, c *Conn, p *peer) {
			var got []string
			for _, response := range []string{members, `"id":2,"result":0`} {
				if _, err := c.Go("m", nil, func(result []byte, err error) { got = append(got, fmt.Sprint(string(result), " ", err)) }); err != nil {
					t.Fatal(err)
				}
				<-p.out
				p.in <- `{"jsonrpc":"2.0",` + response + `}`
				synctest.Wait()
			}
			if diff := cmp.Diff([]string{want, "0 <nil>"}, got); diff != "" || c.Unanswered() != 0 {
				t.Errorf("%.50s: %d unanswered (-want +got):\n%.500s", members, c.Unanswered(), diff)
			}
		})
	}
}

func TestLargeResponseIsNotDecodedIntoMaps(t *testing.T) {
	response := `{"jsonrpc":"2.0","id":1,"result":[` + strings.Repeat(`{"a":1},`, maxLibraryResponse/4) + `0]}`
	allocations := testing.AllocsPerRun(1, func() {
		bubble(t, func(_ *testing.T, c *Conn, p *peer) {
			_, _ = c.Go("m", nil, func([]byte, error) {})
			<-p.out
			p.in <- response
			synctest.Wait()
		})
	})
	if allocations > 1000 {
		t.Errorf("%v allocations", allocations)
	}
}
