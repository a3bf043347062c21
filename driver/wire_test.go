package driver_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/testing/schematest"
)

const defaultGrace = 5 * time.Second

// withoutSchema turns off a check that cannot follow broken frames.
func withoutSchema(t *testing.T) { t.Setenv(schematest.EnvNodeModules, "") }

// lines sends text as it is.
func (p *puppet) lines(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		p.in <- []byte(line)
	}
	synctest.Wait()
}

func chunkFrame(text string) string {
	return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + text + `"}}}}`
}

const (
	questionFrame = `{"jsonrpc":"2.0","id":70,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"t"},"options":[{"optionId":"y","name":"","kind":"allow_once"}]}}`
	// The prompt is the third call, after initialize and session/new.
	endFrame = `{"jsonrpc":"2.0","id":3,"result":{"stopReason":"end_turn"}}`
)

// inTurn runs test while a prompt is open, in a session that allows all.
func inTurn(t *testing.T, opts driver.Options, test func(*testing.T, *puppet, *driver.Turn)) {
	t.Helper()
	withoutSchema(t)
	play(t, nothing, opts, func(t *testing.T, p *puppet) {
		turn, _ := p.prompt(t.Context(), p.session("s", driver.SessionConfig{Permission: driver.AllowAll()}))
		test(t, p, turn)
	})
}

func TestAFrameIsActedOnOnceWhateverStandsBesideIt(t *testing.T) {
	for _, layout := range []string{
		"\x1b]0;busy\a\x1b[2K@", "@\x1b[0m", "Loading...@", "Loading... @", "[####  ] 60% @", "Password: @", "warming up @", "Loading @", "[=====@",
		"[debug] working \r@", "@ a child's output", `{"level":"info"}@`, `{"jsonrpc":"2.0","method":"session/update","params":{"text":"he sent @`,
		"[debug] sending @ (queue=0)\n@", "[debug] @\n@", "@\n12:00:01 out @", "-> @\n@", "agent says @\n@", "@\nagent says @", "@\n@ was sent",
	} {
		t.Run(layout, func(t *testing.T) {
			inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, turn *driver.Turn) {
				for range 20 { // enough for the fast path
					p.lines(strings.ReplaceAll(layout, "@", chunkFrame("x")))
				}
				p.lines(strings.ReplaceAll(layout, "@", questionFrame))
				same(t, "y", p.outcome())
				time.Sleep(3 * defaultGrace)
				p.expectSilence()
				p.lines(strings.ReplaceAll(layout, "@", endFrame))
				same(t, strings.Repeat("x", 20), start(turn.Wait).must(t).Text)
			})
		})
	}
}

func TestARequestIsActedOnOnceHoweverFarItsLoggedCopiesAre(t *testing.T) {
	for _, layout := range []string{"agent says @\n#\n@", "@\n#\nagent says @", "@\n#\n[debug] @", "about to ask @\n@\nasked @", "queued @\nflushed @\n@"} {
		t.Run(layout, func(t *testing.T) {
			inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, _ *driver.Turn) {
				for line := range strings.SplitSeq(layout, "\n") {
					p.lines(strings.NewReplacer("@", questionFrame, "#", chunkFrame("x")).Replace(line))
					time.Sleep(time.Millisecond) // for any answer to be sent
				}
				same(t, "y", p.outcome())
				time.Sleep(3 * defaultGrace)
				p.expectSilence()
			})
		})
	}
}

func TestALoggedMessageIsNotActedOn(t *testing.T) {
	const (
		mcpResult  = `{"jsonrpc":"2.0","id":3,"result":{"content":[]}}`
		mcpError   = `{"jsonrpc":"2.0","id":3,"error":{"code":-1,"message":"no"}}`
		mcpRequest = `{"jsonrpc":"2.0","id":3,"method":"tools/call"}`
	)
	for _, line := range []string{
		"would say " + chunkFrame("x") + " later", "[debug] " + chunkFrame("x"), "2031-01-02 dropping " + chunkFrame("x"), "INFO: " + chunkFrame("x"), "pid=7 body=" + chunkFrame("x"),
		"[debug] batch [" + chunkFrame("x") + "," + chunkFrame("y") + "]", chunkFrame("x") + `}}}`,
		"[mcp] " + mcpResult, "the server said " + mcpResult, "[mcp] <- " + mcpError, "asking " + mcpRequest, "[mcp] " + mcpRequest,
		`read {"jsonrpc":"2.0","id":3,"method":"session/prompt"}`, `[debug] {"jsonrpc":"2.0","id":3,"result":{"te...`,
	} {
		t.Run(line, func(t *testing.T) {
			inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, turn *driver.Turn) {
				p.lines(line)
				time.Sleep(3 * defaultGrace)
				p.expectSilence()
				same(t, false, isClosed(turn.Done()))
				p.lines(endFrame)
				same(t, "", start(turn.Wait).must(t).Text)
				same(t, true, strings.Contains(p.logged(), "not a message"))
			})
		})
	}
}

// lostAnswers may each be all that a prompt ever gets. They map to the cause.
var lostAnswers = map[string]string{
	`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"too long to parse"}}`: "too long to parse",
	`{"jsonrpc":"2.0","error":{"code":-32600,"message":"not a request"}}`:               "not a request",
	`{"jsonrpc":"2.0","id":99,"result":{"stopReason":"end_turn"}}`:                      "wrong id",
	"[info] " + endFrame: "inside a line",
	`waiting {"jsonrpc":"2.0","id":3,"error":{"code":1,"message":"no"}}`: "inside a line",
	strings.Replace(endFrame, `{"stop`, "{\n  \"stop", 1):                "invalid JSON",
	"{\n  " + endFrame[1:]: "several lines",
}

func TestALostAnswerFailsItsCallAfterASilence(t *testing.T) {
	check := func(t *testing.T, text, cause string) {
		inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, turn *driver.Turn) {
			p.lines(text)
			time.Sleep(defaultGrace - time.Millisecond)
			p.update("s", "available_commands_update", `"availableCommands":[]`)
			time.Sleep(defaultGrace - time.Millisecond)
			same(t, false, isClosed(turn.Done()))
			time.Sleep(time.Millisecond)
			if err := start(turn.Wait).fails(t, driver.ErrProtocol); !strings.Contains(err.Error(), cause) {
				t.Errorf("after %q: error %q, want %q in it", text, err, cause)
			}
			p.expect(acp.MethodCancelRequest)
			same(t, nil, p.agent.Err())
		})
	}
	for text, cause := range lostAnswers {
		check(t, text, cause)
	}
	for cut := 1; cut < len(endFrame); cut++ {
		check(t, endFrame[:cut]+"a child's line\n"+endFrame[cut:], "a broken message")
	}
}

func TestAnAgentThatGoesOnAfterABrokenFrameSucceeds(t *testing.T) {
	for text := range lostAnswers {
		inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, turn *driver.Turn) {
			p.lines(text)
			for range 3 {
				time.Sleep(defaultGrace - time.Millisecond)
				p.say("s", "x")
			}
			p.lines(endFrame)
			same(t, "xxx", start(turn.Wait).must(t).Text)
		})
	}
}

func TestWorkOnATurnDisprovesOnlyALossThatNamesNoCall(t *testing.T) {
	for text, lost := range map[string]bool{
		`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":""}}`: false,
		`{"jsonrpc":"2.0","id":4,"result":{oops`:                           false,
		`{"jsonrpc":"2.0","id":3,"result":{oops`:                           true,
		`{"jsonrpc":"2.0","method":"fs/read_text_file","params":{oops`:     true,
	} {
		inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, turn *driver.Turn) {
			p.lines(text + "\n" + chunkFrame("x"))
			if time.Sleep(time.Hour); isClosed(turn.Done()) != lost {
				t.Errorf("after %s the turn has ended: %v", text, !lost)
			}
		})
	}
}

func TestAnAgentThatWaitsForUsIsNotSilent(t *testing.T) {
	withoutSchema(t)
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		gate := make(chan struct{})
		turn, _ := p.prompt(t.Context(), p.session("s", driver.SessionConfig{Permission: allowWhen(gate, make(chan context.Context, 1))}))
		p.lines(questionFrame + "\n" + `{"jsonrpc":"2.`)
		time.Sleep(time.Hour - time.Second)
		close(gate)
		time.Sleep(defaultGrace - time.Millisecond)
		same(t, false, isClosed(turn.Done()))
		time.Sleep(time.Millisecond)
		_ = start(turn.Wait).fails(t, driver.ErrProtocol)
	})
}

func TestARequestThatCannotBeReadIsAnsweredWithAnError(t *testing.T) {
	for text, want := range map[string]struct {
		err   error
		after time.Duration
	}{
		questionFrame[:90] + "a child's line\n" + questionFrame[90:]: {acp.ErrParse, 0},
		`{"jsonrpc":"2.0","id":70,"method":7}`:                       {acp.ErrInvalidRequest, 0},
		`{"jsonrpc":"2.0","id":70,"params":{}}`:                      {acp.ErrInvalidRequest, 0},
		"[info] " + questionFrame:                                    {acp.ErrParse, defaultGrace},
	} {
		inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, turn *driver.Turn) {
			p.lines(text)
			time.Sleep(want.after)
			answer := p.next()
			same(t, "70", string(answer.ID))
			wantErr(t, answer.Error, want.err)
			p.lines(endFrame)
			start(turn.Wait).must(t)
		})
	}
}

func TestARequestThatIsBegunAgainGetsOneAnswer(t *testing.T) {
	inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, _ *driver.Turn) {
		p.lines(questionFrame[:90] + questionFrame)
		same(t, "y", p.outcome())
		time.Sleep(time.Hour)
		p.expectSilence()
	})
}

func TestAnIDThatWasCutShortIsNotAnswered(t *testing.T) {
	inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, _ *driver.Turn) {
		p.lines(`{"jsonrpc":"2.0","method":"fs/read_text_file","id":7oops` + "\n0}")
		p.expectSilence()
	})
}

func TestNaNAndInfinityAreTakenAsNull(t *testing.T) {
	inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, turn *driver.Turn) {
		p.lines(strings.Replace(questionFrame, `"toolCall"`, `"_meta":{"a":Infinity},"toolCall"`, 1))
		same(t, "y", p.outcome())
		p.lines(`{"jsonrpc":"2.0","id":3,"result":{"stopReason":"end_turn","_meta":{"a":[NaN,-Infinity,-1],"b":"\"NaN"}}}`)
		sameJSON(t, `{"a":[null,null,-1],"b":"\"NaN"}`, start(turn.Wait).must(t).Meta)
	})
}

func TestEchoOfOurOwnRequestIsDiagnosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPuppet(t)
		connect := start(func() (*driver.Agent, error) { return driver.Connect(t.Context(), p, nil) })
		f := p.expect(acp.MethodInitialize)
		p.send(`"id":%s,"method":%q,"params":%s`, f.ID, f.Method, f.Params)
		if err := connect.fails(t, driver.ErrProtocol); !strings.Contains(err.Error(), "pseudo-terminal") {
			t.Error(err)
		}
	})
}

func TestAnErrorOfAnyShapeFailsItsCall(t *testing.T) {
	inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, turn *driver.Turn) {
		p.lines(`{"jsonrpc":"2.0","id":3,"error":"boom"}`)
		if err := start(turn.Wait).fails(t, acp.ErrInternal); !strings.Contains(err.Error(), "boom") {
			t.Error(err)
		}
	})
}

func TestTimeoutsFireWhileHostedReadsGoUnread(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := os.WriteFile(path, []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	for kind, cfg := range map[driver.TimeoutKind]driver.SessionConfig{
		driver.TimeoutIdle: {Dir: dir, IdleTimeout: time.Second},
		driver.TimeoutTool: {Dir: dir, ToolTimeout: time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := &faultyConn{puppet: newPuppet(t)}
			connect := start(func() (*driver.Agent, error) {
				return driver.Connect(t.Context(), c, &driver.Options{Files: &driver.Files{}})
			})
			c.answer(acp.MethodInitialize, `{"protocolVersion":1}`)
			c.agent = connect.must(t)
			defer c.agent.Close()
			turn, _ := c.prompt(t.Context(), c.session("s", cfg))
			c.update("s", "tool_call", `"toolCallId":"t","title":"t"`)
			c.deaf.Store(true)
			for id := range 8 {
				c.lines(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"fs/read_text_file","params":{"sessionId":"s","path":%q}}`, id, path))
			}
			time.Sleep(time.Second + defaultGrace)
			if timeout, ok := errors.AsType[*driver.TimeoutError](start(turn.Wait).fails(t)); !ok || timeout.Kind != kind {
				t.Errorf("timeout %v, want the %s one", timeout, kind)
			}
		})
	}
}

func TestPoolReusesAnAgentWhoseCancelledCallWasAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, lease, p := puppetPool(t, driver.PoolConfig{MaxUses: 2})
		defer pool.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantErr(t, p.agent.Call(ctx, "_slow", nil, nil), context.DeadlineExceeded)
		slow := p.next()
		p.expect(acp.MethodCancelRequest)
		p.refuse(slow, acp.CodeRequestCancelled)
		lease.Release()
		p.refuse(p.expect("_acpdrive/ping"), acp.CodeMethodNotFound)
		same(t, 1, pool.Stats().Idle)
	})
}
