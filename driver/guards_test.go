package driver_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// Each test here fails if one guard of the driver is removed.

func TestNoConsentFollowsACancelOnTheWire(t *testing.T) {
	const questions, rounds = 300, 5
	for range rounds {
		play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
			// All consent as soon as the first hears of the cancellation, while
			// the other questions are still open.
			heard, tell := context.WithCancel(context.Background())
			defer tell()
			s := p.session("s", driver.SessionConfig{Permission: func(ctx context.Context, _ driver.PermissionRequest) (driver.Decision, error) {
				select {
				case <-ctx.Done():
					tell()
				case <-heard.Done():
				}
				return driver.Allow(), nil
			}})
			turn, _ := p.prompt(t.Context(), s)
			for id := range questions {
				p.ask(id, "s", optionsOf("y=allow_once"))
			}
			turn.Cancel()
			p.expect(acp.MethodSessionCancel)
			for range questions {
				if got := p.outcome(); got != "cancelled" {
					t.Fatalf("the answer %q followed session/cancel", got)
				}
			}
		})
	}
}

func TestALateAnswerDoesNotCloseASessionThatWasReopened(t *testing.T) {
	play(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		ctx, cancel := context.WithCancel(t.Context())
		first := start(func() (*driver.Session, error) { return p.agent.ResumeSession(ctx, "s", driver.SessionConfig{}) })
		late := p.expect(acp.MethodSessionResume)
		cancel()
		_ = first.fails(t, context.Canceled)
		p.expect(acp.MethodCancelRequest)

		second := p.reopen(driver.SessionConfig{})
		p.answer(acp.MethodSessionResume, `{}`)
		second.must(t)
		p.reply(late, `{}`)
		p.expectSilence()
	})
}

// A pausedConn is a puppet that reads nothing while paused holds a channel.
type pausedConn struct {
	*puppet
	paused atomic.Pointer[chan struct{}]
}

func (c *pausedConn) WriteMessage(ctx context.Context, msg []byte) error {
	if resumed := c.paused.Load(); resumed != nil {
		<-*resumed
	}
	return c.puppet.WriteMessage(ctx, msg)
}

func TestAPromptThatWasNotWrittenWhenItsTurnEndedIsNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPuppet(t)
		conn := &pausedConn{puppet: p}
		connect := start(func() (*driver.Agent, error) { return driver.Connect(t.Context(), conn, nil) })
		p.answer(acp.MethodInitialize, `{"protocolVersion":1}`)
		p.agent = connect.must(t)
		defer p.agent.Close()
		s := p.session("s", driver.SessionConfig{Timeout: time.Second})

		resumed := make(chan struct{})
		conn.paused.Store(&resumed)
		begin(func() error { return p.agent.Notify(t.Context(), "_blocks_the_writer", nil) })
		synctest.Wait()
		_, err := s.Run(t.Context(), driver.Text("paid work"))
		wantErr(t, err, driver.ErrUnresponsive)
		close(resumed)
		for synctest.Wait(); len(p.out) > 0; {
			if p.next().Method == acp.MethodSessionPrompt {
				t.Error("the agent got the prompt of a turn that had ended")
			}
		}
	})
}

func TestAWriteThatIsCheckedWhileItsSessionClosesIsRefused(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f")
	var checked chan struct{}
	files := &driver.Files{Check: func(context.Context, driver.FileRequest) error { <-checked; return nil }}
	play(t, everything, driver.Options{Files: files}, func(t *testing.T, p *puppet) {
		checked = make(chan struct{})
		s := p.session("s", driver.SessionConfig{Dir: dir})
		p.send(`"id":0,"method":"fs/write_text_file","params":{"sessionId":"s","path":%q,"content":"x"}`, path)
		closing := begin(func() error { return s.Close(t.Context()) })
		request := p.expect(acp.MethodSessionClose)
		close(checked)
		if reply := p.next(); reply.Error == nil || reply.Error.Code != acp.CodeRequestCancelled {
			t.Errorf("the write got %+v, want it cancelled", reply)
		}
		p.reply(request, `{}`)
		closing.must(t)
	})
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file was written: %v", err)
	}
}

func TestRequestsUnderWayAreBoundedInBytes(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		const size, fit = 32 << 20, 8 // the eighth passes 256 MiB
		p.session("s", driver.SessionConfig{Permission: untilUnwanted})
		padding := bytes.Repeat([]byte(" "), size)
		line := slices.Concat([]byte(`{"jsonrpc":"2.0","id":0,`), padding,
			[]byte(`"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"t"},"options":[]}}`))
		for range fit {
			p.in <- line
			p.expectSilence()
		}
		p.ask(1, "s", allKinds)
		if reply := p.next(); reply.Error == nil || !strings.Contains(reply.Error.Message, "256 MiB") {
			t.Errorf("the next request got %+v", reply)
		}
	})
}
