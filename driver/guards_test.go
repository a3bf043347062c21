package driver_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
		playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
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
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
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
	withoutSchema(t)
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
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

func TestAFailedSessionTakesNoUpdateAndServesNoRequest(t *testing.T) {
	var updates, requests atomic.Int64
	opts := driver.Options{OnRequest: func(context.Context, driver.VendorMessage) (json.RawMessage, error) { requests.Add(1); return nil, nil }}
	play(t, nothing, opts, func(t *testing.T, p *puppet) {
		p.session("s", driver.SessionConfig{OnUpdate: func(driver.SessionUpdate) { updates.Add(1); panic("fails the session") }})
		p.say("s", "first")
		p.say("s", "after Done")
		p.send(`"id":0,"method":"_x","params":{"sessionId":"s"}`)
		if reply := p.next(); reply.Error == nil || updates.Load() != 1 || requests.Load() != 0 {
			t.Errorf("%d updates and %d requests were served; the reply is %+v", updates.Load(), requests.Load(), reply)
		}
	})
}

func TestAQuestionWithTooManyOptionsIsDeclined(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		p.session("s", driver.SessionConfig{Permission: driver.AllowAll()})
		for options, want := range map[int]string{256: "y", 257: "cancelled"} {
			p.ask(options, "s", optionsOf(strings.Repeat("y=allow_once ", options)))
			same(t, want, p.outcome())
		}
	})
}

func TestASubagentNeedsTheFeatureAndCannotChangeItsSession(t *testing.T) {
	for feature, want := range map[bool]string{false: "cancelled", true: "once"} {
		play(t, everything, driver.Options{Features: driver.Features{Subagents: feature}}, func(t *testing.T, p *puppet) {
			s := p.session("s", driver.SessionConfig{Permission: driver.AllowAll()})
			p.update("s", "subagent_update", `"sessionId":"child"`)
			p.ask(0, "child", allKinds)
			same(t, want, p.outcome())
			p.update("child", "session_info_update", `"title":"the child's"`)
			same(t, "", s.State().Title)

			deleting := begin(func() error { return p.agent.DeleteSession(t.Context(), "child") })
			p.answer(acp.MethodSessionDelete, `{}`)
			deleting.must(t)
			same(t, nil, s.Err())
		})
	}
}

func TestSubagentsOfAStateAreBoundedInBytes(t *testing.T) {
	playBoth(t, nothing, driver.Options{MaxQueueBytes: 10_000, Features: driver.Features{Subagents: true}}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		for id := range 5 {
			p.update("s", "subagent_update", fmt.Sprintf(`"sessionId":"%d","title":"%4000d"`, id, id))
		}
		same(t, 2, len(s.State().Subagents))
	})
}

func TestFewAndSmallURLQuestionsAwaitTheirCompletion(t *testing.T) {
	var completed []acp.ElicitationID
	opts := driver.Options{Elicitation: &driver.Elicitation{
		URL: func(context.Context, driver.ElicitationRequest) (acp.CreateElicitationResponse, error) {
			return acp.CreateElicitationResponse{Action: acp.ElicitAccept}, nil
		},
		OnComplete: func(r driver.ElicitationRequest) { completed = append(completed, r.Params.ElicitationID) },
	}}
	play(t, nothing, opts, func(t *testing.T, p *puppet) {
		const create = `"id":%d,"method":"elicitation/create","params":{"message":%q,"mode":"url","requestId":1,"elicitationId":"%[1]d","url":"u"}`
		for id := range 65 {
			p.send(create, id, "")
		}
		p.send(create, 65, strings.Repeat("x", 1<<20))
		for _, id := range []int{0, 1, 65} {
			p.send(`"method":"elicitation/complete","params":{"elicitationId":"%d"}`, id)
		}
		same(t, []acp.ElicitationID{"1"}, completed)
	})
}

func TestFewOpenCallsOutliveTheirTurn(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		_, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{Permission: driver.AllowKinds(acp.ToolRead)}))
		p.update("s", "tool_call", `"toolCallId":"t","title":"","kind":"read"`)
		for id := range 16 {
			p.update("s", "tool_call", fmt.Sprintf(`"toolCallId":"%d","title":""`, id))
		}
		p.end(prompt, acp.StopEndTurn)
		p.ask(0, "s", allKinds)
		same(t, "no", p.outcome())
	})
}

func TestNoSessionOpensWhileItsAgentCloses(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		p.session("holds up the Close", driver.SessionConfig{})
		opening := p.open(driver.SessionConfig{})
		request := p.expect(acp.MethodSessionNew)
		begin(p.agent.Close)
		p.expect(acp.MethodSessionClose)
		p.reply(request, `{"sessionId":"late"}`)
		_ = opening.fails(t, driver.ErrClosed)
	})
}

func TestReopenDoesNotLoadAfterALoginIsAskedFor(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		opening := p.reopen(driver.SessionConfig{})
		p.refuse(p.expect(acp.MethodSessionResume), acp.CodeAuthRequired)
		_ = opening.fails(t, acp.ErrAuthRequired)
		p.expectSilence()
	})
}

func TestAClosedSessionSendsNoChoice(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.sessionWith(`{"sessionId":"s","modes":{"currentModeId":"a","availableModes":[{"id":"a","name":""}]}}`, driver.SessionConfig{})
		_ = s.Close(t.Context())
		_ = begin(func() error { return s.SetMode(t.Context(), "a") }).fails(t, driver.ErrClosed)
	})
}

func TestAPromptIsNotSentIfItIsCancelledFirstOrHasANilBlock(t *testing.T) {
	opts := driver.Options{Meta: func(_ context.Context, r driver.MetaRequest) json.RawMessage {
		if r.Turn != nil {
			r.Turn.Cancel()
		}
		return nil
	}}
	playBoth(t, nothing, opts, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		if _, err := s.Prompt(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "block of the prompt is nil") {
			t.Errorf("a nil block gives %v", err)
		}
		same(t, true, start(func() (driver.Result, error) { return s.Run(t.Context(), driver.Text("go")) }).must(t).Cancelled)
		p.expectSilence()
	})
}

func TestALargeAttachmentIsALink(t *testing.T) {
	path := filepath.Join(t.TempDir(), "large.png")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, 20<<20+1)); err != nil {
		t.Fatal(err)
	}
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		block, err := p.agent.Attach(path)
		if _, ok := block.(*acp.ResourceLink); !ok {
			t.Errorf("Attach gave a %T, %v", block, err)
		}
	})
}

func TestATerminalsVariablesAreBounded(t *testing.T) {
	refuse := func(context.Context, *driver.TerminalRequest) error { return errors.New("refused") }
	play(t, nothing, driver.Options{Terminals: &driver.Terminals{Prepare: refuse}}, func(t *testing.T, p *puppet) {
		p.session("s", driver.SessionConfig{})
		const create = `"id":0,"method":"terminal/create","params":{"sessionId":"s","command":"x","env":[%s]}`
		p.send(create, strings.Repeat(`{"name":"A","value":""},`, 1024)+`{"name":"A","value":""}`)
		wantErr(t, p.next().Error, acp.ErrInvalidParams)
	})
}

// A deafConn is a puppet whose Shutdown does not end a read.
type deafConn struct{ *puppet }

func (deafConn) Shutdown(context.Context) error { return nil }

func TestCloseDoesNotWaitForEverForARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPuppet(t)
		defer close(p.closed)
		connect := start(func() (*driver.Agent, error) { return driver.Connect(t.Context(), deafConn{p}, nil) })
		p.answer(acp.MethodInitialize, `{"protocolVersion":1}`)
		closing := begin(connect.must(t).Close)
		time.Sleep(time.Minute)
		closing.must(t)
	})
}

func TestASessionThatNeverOpenedIsNotClosed(t *testing.T) {
	playBoth(t, everything, driver.Options{}, func(t *testing.T, p *puppet) {
		loading := start(func() (*driver.Session, error) { return p.agent.LoadSession(t.Context(), "s", driver.SessionConfig{}) })
		p.refuse(p.expect(acp.MethodSessionLoad), acp.CodeResourceNotFound)
		p.expectSilence()
		_ = loading.fails(t, acp.ErrResourceNotFound)
	})
}
