package driver_test

import (
	"context"
	"encoding/base64"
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
	"github.com/acpdrive/acpdrive/internal/redact"
	"github.com/acpdrive/acpdrive/internal/testing/schematest"
	"github.com/acpdrive/acpdrive/internal/testing/transcripttest"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

// These tests spell the wire of ACP v2. playBoth runs what the versions share.

func playV2(t *testing.T, opts driver.Options, test func(*testing.T, *puppet)) {
	t.Helper()
	opts.Protocol = 2
	play(t, `"authMethods":[{"id":"key","name":"Key","type":"agent"}]`, opts, func(t *testing.T, p *puppet) {
		p.v2 = nil
		test(t, p)
		p.hangUp()
	})
}

func (p *puppet) accept(prompt frame, id string) {
	p.reply(prompt, fmt.Sprintf(`{"messageId":%q}`, id))
}
func (p *puppet) running() { p.update("s", "state_update", `"state":"running"`) }

func (p *puppet) idle(reason acp.StopReason, more ...string) {
	p.update("s", "state_update", fmt.Sprintf(`"state":"idle","stopReason":%q%s`, reason, strings.Join(more, "")))
}

func (p *puppet) chunk(id, text string) {
	p.update("s", "agent_message_chunk", fmt.Sprintf(`"messageId":%q,"content":{"type":"text","text":%q}`, id, text))
}

func (p *puppet) whole(kind, id, text string) {
	p.update("s", kind, fmt.Sprintf(`"messageId":%q,"content":[{"type":"text","text":%q}]`, id, text))
}

// working returns a turn that the agent has accepted and is running.
func (p *puppet) working(s *driver.Session) *driver.Turn {
	turn, prompt := p.prompt(p.t.Context(), s)
	p.accept(prompt, "u"+string(prompt.ID))
	p.running()
	return turn
}

func (p *puppet) result(turn *driver.Turn) driver.Result {
	p.t.Helper()
	p.idle(acp.StopEndTurn)
	return start(turn.Wait).must(p.t)
}

func TestTheVersionIsChosenByTheAnswersShape(t *testing.T) {
	const v2 = `{"protocolVersion":2,"info":{"name":"a","version":"1"},"capabilities":{"session":{}}}`
	for name, c := range map[string]struct {
		opts          driver.Options
		answer        string
		asked, agreed int
	}{
		"by default":       {driver.Options{}, `{"protocolVersion":1}`, 1, 1},
		"v2":               {driver.Options{Protocol: 2}, v2, 2, 2},
		"an agent of v1":   {driver.Options{Protocol: 2}, `{"protocolVersion":1,"agentInfo":{"name":"a","version":"1"}}`, 2, 1},
		"an echo":          {driver.Options{Protocol: 2}, `{"protocolVersion":2,"agentCapabilities":{}}`, 2, 1},
		"hosted files":     {driver.Options{Protocol: 2, Files: &driver.Files{ReadOnly: true}}, `{"protocolVersion":1}`, 1, 1},
		"hosted terminals": {driver.Options{Protocol: 2, Terminals: &driver.Terminals{}}, `{"protocolVersion":1}`, 1, 1},
		"v2 unasked":       {driver.Options{}, v2, 1, 0},
		"v3":               {driver.Options{Protocol: 2}, strings.Replace(v2, "2", "3", 1), 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPuppet(t)
				connect := start(func() (*driver.Agent, error) { return driver.Connect(t.Context(), p, &c.opts) })
				hello := membersOf(p.answer(acp.MethodInitialize, c.answer).Params)
				same(t, fmt.Sprint(c.asked), string(hello["protocolVersion"]))
				same(t, [2]bool{true, c.asked == 2}, [2]bool{hello["clientInfo"] != nil, hello["info"] != nil})
				if c.agreed == 0 {
					_ = connect.fails(t, driver.ErrUnsupported)
					return
				}
				agent := connect.must(t)
				defer agent.Close()
				same(t, c.agreed, agent.ProtocolVersion())
				p.expectSilence()
			})
		})
	}
	_, err := driver.Start(t.Context(), driver.Command{Path: "never-run"}, &driver.Options{Protocol: 3})
	wantErr(t, err, driver.ErrUnsupported)
}

func TestOnlyTheIdleAfterAnAcceptanceEndsATurn(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		var d diary
		s := p.session("s", driver.SessionConfig{OnUpdate: d.note})
		p.running()
		p.chunk("own", "unasked")
		turn, prompt := p.prompt(t.Context(), s)
		same(t, false, strings.Contains(string(prompt.Params), "idempotencyKey"))
		p.idle(acp.StopEndTurn) // of the earlier work
		p.whole("user_message", "u", "go")
		p.whole("user_message", "other", "from another client")
		p.accept(prompt, "u")
		p.idle(acp.StopEndTurn) // said again
		p.running()
		time.Sleep(time.Hour)
		same(t, false, isClosed(turn.Done()))
		p.update("s", "user_message_chunk", `"messageId":"u","content":{"type":"text","text":"a late echo"}`)
		p.chunk("m", "reply")
		p.idle(acp.StopMaxTokens, `,"usage":{"totalTokens":3,"inputTokens":2,"outputTokens":1}`)
		same(t, driver.Result{
			StopReason: acp.StopMaxTokens, Text: "reply", Messages: []string{"reply"}, Usage: &acp.Usage{TotalTokens: 3, InputTokens: 2, OutputTokens: 1},
		}, start(turn.Wait).must(t))
		p.idle(acp.StopMaxTokens)
		same(t, []string{"state_update", "unasked", "user_message_chunk in turn", "reply in turn"}, d.read())
	})
}

func TestATurnEndsInWhateverOrderItIsAccepted(t *testing.T) {
	for _, order := range []string{
		"echo accept running say idle", // Claude
		"running echo accept say idle", // Codex
		"accept running echo say idle",
		"running echo say idle accept",
		"accept say idle",
	} {
		t.Run(order, func(t *testing.T) {
			playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
				s := p.session("s", driver.SessionConfig{})
				for _, id := range []string{"1", "2"} {
					turn, prompt := p.prompt(t.Context(), s)
					for step := range strings.FieldsSeq(order) {
						same(t, false, isClosed(turn.Done()))
						map[string]func(){
							"echo": func() { p.whole("user_message", id, "go") }, "accept": func() { p.accept(prompt, id) },
							"running": p.running, "say": func() { p.chunk("m"+id, "hi") }, "idle": func() { p.idle(acp.StopEndTurn) },
						}[step]()
					}
					same(t, true, start(turn.Wait).must(t).Completed())
					same(t, []string{"hi"}, drain(turn))
				}
			})
		})
	}
}

func TestALostIdleFailsTheTurn(t *testing.T) {
	const update = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":`
	for line, lost := range map[string]bool{
		update + `"state_update","state":"id`:   true,
		update + `"sta`:                         true,
		update + `"state_update"}}}`:            true,
		update + `"agent_message_chunk","conte`: false,
	} {
		playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
			turn := p.working(p.session("s", driver.SessionConfig{}))
			p.raw(line)
			time.Sleep(time.Minute)
			if same(t, lost, isClosed(turn.Done())); lost {
				_ = start(turn.Wait).fails(t, driver.ErrProtocol)
				p.expect(acp.MethodSessionCancel)
			}
		})
	}
}

func TestAnIdleThatMayBeARepeatNeverHangsATurn(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		p.result(p.working(s))
		turn, prompt := p.prompt(t.Context(), s)
		p.accept(prompt, "u")
		p.idle(acp.StopEndTurn)
		same(t, false, isClosed(turn.Done()))
		time.Sleep(time.Minute)
		_ = start(turn.Wait).fails(t, driver.ErrProtocol)
	})
}

func TestAnErrorEndsTheTurnAndIsNeverRetried(t *testing.T) {
	for failure, want := range map[string]error{
		`,"error":{"code":-32603,"message":"no"}`: acp.ErrInternal,
		`,"error":{"code":-32000,"message":"no"}`: acp.ErrAuthRequired,
		``: acp.ErrInternal,
	} {
		playV2(t, driver.Options{AuthMethod: "key"}, func(t *testing.T, p *puppet) {
			turn := p.working(p.session("s", driver.SessionConfig{}))
			p.chunk("m", "half")
			p.idle(acp.StopError, failure)
			r, err := start(turn.Wait).now(t)
			wantErr(t, err, want)
			same(t, driver.Result{StopReason: acp.StopError, Text: "half", Messages: []string{"half"}}, r)
			p.expectSilence()
		})
	}
}

func TestACancelledPromptNeedsNoIdle(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		turn, prompt := p.prompt(t.Context(), p.session("s", driver.SessionConfig{}))
		turn.Cancel()
		p.refuse(prompt, acp.CodeRequestCancelled)
		same(t, acp.StopCancelled, start(turn.Wait).must(t).StopReason)
	})
}

func TestACancelIsAnsweredByAnIdleThatLooksLikeARepeat(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		for range 2 {
			turn, prompt := p.prompt(t.Context(), s)
			p.accept(prompt, "u")
			turn.Cancel()
			p.expect(acp.MethodSessionCancel)
			p.idle(acp.StopCancelled)
			start(turn.Wait).must(t)
		}
	})
}

func TestACallThatWasForgottenIsNotAllowedByItsLaterPaths(t *testing.T) {
	dir := t.TempDir()
	playV2(t, driver.Options{MaxQueueBytes: 64 << 10}, func(t *testing.T, p *puppet) {
		p.session("s", driver.SessionConfig{Dir: dir, Permission: driver.AllowPaths()})
		diff := func(path string) string {
			return fmt.Sprintf(`{"type":"diff","changes":[{"operation":"add","path":%q}]}`, filepath.Join(dir, path))
		}
		p.update("s", "tool_call_update", `"toolCallId":"t","kind":"edit","content":[`+diff("../outside")+`]`)
		for i := range 20 {
			p.update("s", "tool_call_update", fmt.Sprintf(`"toolCallId":"%d","content":[{"type":"content","content":{"type":"text","text":"%4000d"}}]`, i, i))
		}
		p.update("s", "tool_call_content_chunk", `"toolCallId":"t","content":`+diff("inside"))
		same(t, "no", p.askAbout(`{"type":"tool_call","toolCall":{"toolCallId":"t"}}`))
	})
}

func TestASecondPromptSteersWithOneIdleOrTwo(t *testing.T) {
	const usage = `,"usage":{"totalTokens":3,"inputTokens":2,"outputTokens":1}`
	for _, rounds := range []int64{1, 2} {
		playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
			s := p.session("s", driver.SessionConfig{})
			turn := p.working(s)
			p.chunk("a", "first")
			steering := begin(func() error { return turn.Steer(t.Context(), driver.Text("left")) })
			steer := p.expect(acp.MethodSessionPrompt)
			if rounds == 2 {
				p.idle(acp.StopEndTurn, usage)
			}
			p.whole("user_message", "u2", "left")
			p.accept(steer, "u2")
			steering.must(t)
			p.running()
			time.Sleep(time.Hour)
			p.chunk("b", "second")
			p.idle(acp.StopEndTurn, usage)
			r := start(turn.Wait).must(t)
			same(t, []string{"first", "second"}, r.Messages)
			same(t, 3*rounds, r.Usage.TotalTokens)
			same(t, r.Messages, drain(turn))

			turn = p.working(s)
			steering = begin(func() error { return turn.Steer(t.Context(), driver.Text("left")) })
			steer = p.expect(acp.MethodSessionPrompt)
			p.idle(acp.StopEndTurn)
			if rounds == 1 {
				p.refuse(steer, acp.CodeRequestCancelled)
				_ = steering.fails(t, driver.ErrNotSteered)
			} else { // taken so late that no turn owns the work
				time.Sleep(time.Minute)
				p.accept(steer, "u4")
				p.expect(acp.MethodSessionCancel)
			}
			same(t, true, start(turn.Wait).must(t).Completed())
		})
	}
}

func TestAReplayEndsWithItsAnswer(t *testing.T) {
	for _, last := range [][2]string{{"state_update", `"state":"idle"`}, {"replay_complete", `"_meta":null`}, {"state_update", `"state":"unknown"`}} {
		playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
			var d diary
			loading := start(func() (*driver.Session, error) {
				return p.agent.LoadSession(t.Context(), "s", driver.SessionConfig{OnUpdate: d.note})
			})
			resume := p.expect(acp.MethodSessionResume)
			sameJSON(t, `{"type":"start"}`, membersOf(resume.Params)["replayFrom"])
			p.whole("user_message", "u", "go")
			p.update("s", "agent_message", `"messageId":"m","content":[]`)
			p.chunk("m", "old")
			p.update("s", last[0], last[1])
			p.reply(resume, `{"availableCommands":[{"type":"command","name":"go","description":""}],"modes":{"currentModeId":"a","availableModes":[{"id":"a","name":""}]},
				"configOptions":[{"configId":"model","name":"","type":"select","currentValue":"a","options":[{"groupId":"g","name":"","options":[{"value":"a","name":""}]}]}]}`)
			s := loading.must(t)
			same(t, []string{"user_message_chunk replayed", "old replayed", "available_commands_update replayed"}, d.read())
			state := s.State()
			same(t, []any{"a", 1, 0, "go"}, []any{state.Model, len(state.Models), len(state.Modes), state.Commands[0].Name})
			turn := p.working(s)
			for _, mode := range []string{"code", "code", "plan"} {
				p.update("s", "config_option_update", strings.ReplaceAll(modesAndModels(mode, "a"), `"id"`, `"configId"`))
			}
			same(t, true, p.result(turn).Completed())
			same(t, []string{"config_option_update", "config_option_update", "config_option_update", "current_mode_update"}, drain(turn))
		})
	}
}

func TestAMessageReplacesItsChunks(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{WatchBytes: 1 << 20})
		turn := p.working(s)
		p.chunk("a", "Hel")
		p.whole("agent_message", "a", "Hello")
		p.whole("agent_message", "a", "Hello")
		p.chunk("b", "draft")
		p.update("s", "tool_call_update", `"toolCallId":"t","title":"Read"`)
		p.chunk("b", " of more")
		p.chunk("c", "gone")
		p.chunk("d", "wrong")
		p.whole("agent_message", "b", "final")
		p.update("s", "agent_message", `"messageId":"c","content":null`)
		p.whole("agent_message", "d", "right")
		p.chunk("d", "!")
		p.update("s", "tool_call_update", `"toolCallId":"t","status":"completed"`)
		want := []string{"Hello", "final", "right!"}
		same(t, want, p.result(turn).Messages)
		same(t, 3, strings.Count(p.logged(), `WARN msg="the agent replaced a message`))
		same(t, "Hel|lo|draft|tool_call| of more|gone|wrong|final||right|!|tool_call_update", strings.Join(drain(turn), "|"))

		var c driver.Conversation
		for e, err := range s.Watch(t.Context(), driver.Cursor{}) {
			same(t, nil, err)
			if c.Add(e); e.Kind == driver.EntryTurnEnd {
				break
			}
		}
		var shown []string
		for _, e := range c.Entries {
			if e.Update != nil {
				shown = append(shown, describe(e.Update))
			} else if e.ToolCall != nil {
				shown = append(shown, string(e.ToolCall.Status))
			}
		}
		same(t, []string{"Hello", "final", "completed", "", "right!"}, shown)
	})
}

func TestAToolCallIsPatched(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		turn := p.working(p.session("s", driver.SessionConfig{}))
		block := func(text string) string { return `{"type":"content","content":{"type":"text","text":"` + text + `"}}` }
		p.update("s", "tool_call_update", `"toolCallId":"t","title":"Read","name":"cat","kind":"read","locations":[{"path":"/a"}],"content":[`+block("1")+`],"_meta":{"a":1,"b":2}`)
		p.update("s", "tool_call_update", `"toolCallId":"t","name":null,"kind":null,"locations":null,"status":"paused","_meta":{"a":null,"c":3}`)
		p.update("s", "tool_call_content_chunk", `"toolCallId":"t","content":`+block("2"))
		p.update("s", "tool_call_update", `"toolCallId":"t","status":"cancelled"`)
		call, _ := acp.Marshal(&p.result(turn).ToolCalls[0].ToolCall)
		sameJSON(t, `{"sessionUpdate":"tool_call","toolCallId":"t","title":"Read","kind":"other","status":"failed","locations":[],
			"content":[`+block("1")+`,`+block("2")+`],"_meta":{"b":2,"c":3}}`, call)
		same(t, []string{"tool_call", "tool_call_update", "tool_call_update", "tool_call_update"}, drain(turn))
	})
}

func TestTheAgentsTerminalIsItsCallsOutput(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		turn := p.working(p.session("s", driver.SessionConfig{}))
		data := func(text string) string { return `"data":"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"` }
		show := func(id string) {
			p.update("s", "tool_call_update", `"toolCallId":"call-`+id+`","title":"Run","content":[{"type":"terminal","terminalId":"`+id+`"}]`)
		}
		p.update("s", "terminal_update", `"terminalId":"a","command":"make"`)
		p.update("s", "terminal_output_chunk", `"terminalId":"a",`+data("early \xe4\xb8"))
		show("a")
		p.update("s", "terminal_output_chunk", `"terminalId":"a",`+data("\x96 \xff"))
		p.update("s", "terminal_output_chunk", `"terminalId":"a","data":"?"`)
		p.update("s", "terminal_update", `"terminalId":"a","exitStatus":{"exitCode":0}`)
		show("b")
		p.update("s", "terminal_output_chunk", `"terminalId":"b",`+data("replaced"))
		p.update("s", "terminal_update", `"terminalId":"b","output":{`+data("Exit code 3\nhi")+`}`)
		p.update("s", "terminal_update", `"terminalId":"b","exitStatus":{"exitCode":3}`)
		calls := p.result(turn).ToolCalls
		same(t, []any{"make", "early 世 \uFFFD", new(0), "hi", new(3)}, []any{calls[0].Command, calls[0].Output, calls[0].ExitCode, calls[1].Output, calls[1].ExitCode})
		same(t, true, strings.Contains(p.logged(), "not base64"))
	})
}

func TestATerminalsOutputIsRedactedInsideItsBase64(t *testing.T) {
	const secret = "correct-horse-battery"
	encoded := base64.StdEncoding.EncodeToString([]byte("KEY=" + secret + "\n"))
	record := filepath.Join(t.TempDir(), "transcript.jsonl")
	playV2(t, driver.Options{Record: record, Secrets: []string{secret}}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{WatchBytes: 1 << 20})
		p.update("s", "terminal_output_chunk", `"terminalId":"a","data":"`+encoded+`"`)
		for e := range s.Watch(t.Context(), driver.Cursor{}) {
			sameJSON(t, `{"sessionUpdate":"terminal_output_chunk","terminalId":"a","text":"KEY=`+redact.Mark+`\n"}`, e.Update.(*acp.UnknownUpdate).Raw)
			break
		}
	})
	text, err := os.ReadFile(record)
	same(t, nil, err)
	same(t, true, strings.Contains(string(text), base64.StdEncoding.EncodeToString([]byte("KEY="+redact.Mark+"\n"))))
}

func (p *puppet) askAbout(subject string) string {
	p.send(`"id":0,"method":"session/request_permission","params":{"sessionId":"s","title":"May I?","description":"Why","subject":%s,"options":%s}`, subject, allKinds)
	return p.outcome()
}

func TestPathPoliciesReadEveryPathOfADiff(t *testing.T) {
	dir := t.TempDir()
	change := func(operation, path, oldPath string) string {
		if oldPath != "" {
			oldPath = fmt.Sprintf(`,"oldPath":%q`, filepath.Join(dir, oldPath))
		}
		return fmt.Sprintf(`{"operation":%q,"path":%q%s}`, operation, filepath.Join(dir, path), oldPath)
	}
	for changes, want := range map[string]string{
		change("modify", "src/a", "") + "," + change("move", "src/b", "src/c"): "once",
		change("modify", "src/a", "") + "," + change("add", "b", ""):           "no",
		change("move", "src/a", "b"):                                           "no",
		change("copy", "src/a", "src/deep/secret/key"):                         "no",
		change("copy", "src/a", "src/deep"):                                    "no",
		change("delete", "src/deep", ""):                                       "no",
		change("move", "src/a", ""):                                            "no",
		change("chmod", "src/a", ""):                                           "no",
		"":                                                                     "no",
	} {
		playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
			p.working(p.session("s", driver.SessionConfig{Dir: dir, Permission: driver.FirstOf(driver.RejectPaths("src/deep/secret"), driver.AllowPaths("src"))}))
			p.update("s", "tool_call_update", fmt.Sprintf(`"toolCallId":"t","kind":"edit","locations":[{"path":%q}]`, filepath.Join(dir, "src", "a")))
			p.update("s", "tool_call_content_chunk", `"toolCallId":"t","content":{"type":"diff","changes":[`+changes+`]}`)
			if got := p.askAbout(`{"type":"tool_call","toolCall":{"toolCallId":"t"}}`); got != want {
				t.Errorf("%s: the answer is %q, want %q", changes, got, want)
			}
		})
	}
}

func TestContentThatWasDroppedIsNotAllowedByItsPaths(t *testing.T) {
	dir := t.TempDir()
	playV2(t, driver.Options{MaxQueueBytes: 16 << 10}, func(t *testing.T, p *puppet) {
		p.session("s", driver.SessionConfig{Dir: dir, Permission: driver.AllowPaths()})
		for i := range 50 {
			path := filepath.Join(dir, "inside")
			if i == 0 {
				path = filepath.Join(dir, "..", "outside")
			}
			p.update("s", "tool_call_content_chunk", fmt.Sprintf(`"toolCallId":"t","content":{"type":"diff","changes":[{"operation":"add","path":%q}]}`, path))
			p.update("s", "tool_call_update", `"toolCallId":"t","kind":"edit"`)
		}
		same(t, "no", p.askAbout(`{"type":"tool_call","toolCall":{"toolCallId":"t"}}`))
		same(t, true, strings.Contains(p.logged(), "earliest content"))
	})
}

func TestADiffHasTheTextsOfItsPatch(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		turn := p.working(p.session("s", driver.SessionConfig{}))
		const patch = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n same\n--- old\n+++ new\n@@ -9 +9 @@ func\n-a\n\\ No newline at end of file\n+b\n" +
			"--- /dev/null\n+++ \"/w/\\303\\251\"\n@@ -0,0 +1 @@\n+hello\n"
		p.update("s", "tool_call_update", fmt.Sprintf(`"toolCallId":"t","kind":"edit","content":[{"type":"diff","patch":{"format":"git_patch","text":%q},
			"changes":[{"operation":"modify","path":"/w/x"},{"operation":"add","path":"/w/é"},{"operation":"delete","path":"/w/bin"}]}]`, patch))
		diff := func(path string, before *string, after, note string) acp.ToolCallContent {
			return &acp.Diff{Path: path, OldText: before, NewText: after, Meta: []byte(`{"change":{"operation":` + note + `}}`)}
		}
		same(t, []acp.ToolCallContent{
			diff("/w/x", new("same\n-- old\n"), "same\n++ new\n", `"modify"`), diff("/w/x", new("a"), "b\n", `"modify"`),
			diff("/w/é", nil, "hello\n", `"add"`), diff("/w/bin", new(""), "", `"delete","noText":true`),
		}, p.result(turn).ToolCalls[0].Content)
	})
}

func TestAQuestionAboutNoCallHasNoKind(t *testing.T) {
	const command = `{"type":"command","command":"rm -r x","cwd":"/"}`
	asked := make(chan driver.PermissionRequest, 1)
	note := func(_ context.Context, r driver.PermissionRequest) (driver.Decision, error) {
		asked <- r
		return driver.Decision{}, nil
	}
	for subject, line := range map[string]string{"null": "", `{"type":"network"}`: "", command: "rm -r x"} {
		playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
			turn := p.working(p.session("s", driver.SessionConfig{Permission: driver.FirstOf(note, driver.AllowKinds("", acp.ToolOther, acp.ToolExecute), driver.AllowPaths("/"))}))
			same(t, "no", p.askAbout(subject))
			r := <-asked
			same(t, []string{"May I?", "Why", "May I?", "", "", line},
				[]string{r.Title, r.Description, r.ToolCall.Title, string(r.ToolCall.Kind), string(r.ToolCall.ToolCallID), r.ToolCall.Command})
			same(t, 0, len(p.result(turn).ToolCalls))
		})
	}
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		p.working(p.session("s", driver.SessionConfig{Permission: driver.FirstOf(driver.RejectKinds(acp.ToolExecute), driver.AllowAll())}))
		same(t, "once", p.askAbout("null"))
		same(t, "no", p.askAbout(command))
		p.update("s", "tool_call_update", `"toolCallId":"t","kind":"read"`)
		same(t, "no", p.askAbout(strings.Replace(command, "{", `{"toolCallId":"t",`, 1)))
	})
}

func TestWorkThatTheAgentStartsIsDelivered(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		var d diary
		s := p.session("s", driver.SessionConfig{OnUpdate: d.note, Permission: driver.AllowAll()})
		p.result(p.working(s))
		p.running()
		p.chunk("m", "The build has ended.")
		same(t, "once", p.askAbout("null"))
		p.update("s", "subagent_update", `"sessionId":"child"`)
		p.say("child", "helping")
		p.update("s", "plan_update", `"plan":{"type":"items","planId":"p","entries":[{"content":"x","priority":"low","status":"pending"}]}`)
		p.update("s", "compaction_update", `"compactionId":"c"`)
		p.update("s", "cursor_update", `"cursorId":"c"`)
		p.idle(acp.StopEndTurn)
		same(t, []string{"state_update", "The build has ended.", "subagent_update", "agent_thought_chunk of child", "plan", "compaction_update", "cursor_update", "state_update"}, d.read())
		same(t, false, strings.Contains(p.logged(), "WARN"))
	})
}

func TestUpdatesThatWereNotAskedForAreUnknown(t *testing.T) {
	for _, on := range []bool{false, true} {
		playV2(t, driver.Options{Features: driver.Features{Plans: on, Notices: on, Compaction: on, Subagents: on}}, func(t *testing.T, p *puppet) {
			seen := make(chan acp.Update, 1)
			s := p.session("s", driver.SessionConfig{OnUpdate: func(n driver.SessionUpdate) { seen <- n.Update }})
			for _, u := range [][3]string{
				{"s", "notice", `"severity":"info","title":"Note"`},
				{"s", "compaction_update", `"compactionId":"c"`},
				{"s", "plan_update", `"plan":{"type":"markdown","planId":"p","content":"x"}`},
				{"s", "subagent_update", `"sessionId":"child"`},
				{"child", "usage_update", `"used":1,"size":2`},
			} {
				p.update(u[0], u[1], u[2])
				got := <-seen
				unknown, isUnknown := got.(*acp.UnknownUpdate)
				if same(t, []any{u[1], !on}, []any{string(got.UpdateKind()), isUnknown}); isUnknown {
					same(t, `"`+u[1]+`"`, string(membersOf(unknown.Raw)["sessionUpdate"]))
				}
			}
			p.say("child", "aside")
			same(t, on, (<-seen).UpdateKind() == acp.KindAgentMessageChunk)
			p.update("child", "tool_call_update", `"toolCallId":"t","kind":"read"`)
			same(t, acp.ToolRead, (<-seen).(*acp.ToolCall).Kind)
			same(t, []bool{on, on}, []bool{s.State().Plans != nil, s.State().Subagents != nil})
		})
	}
}

func TestWhatV2ForbidsIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPuppet(t)
		connect := start(func() (*driver.Agent, error) { return driver.Connect(t.Context(), p, &driver.Options{Protocol: 2}) })
		p.answer(acp.MethodInitialize, `{"protocolVersion":2,"info":{"name":"a","version":"1"},"capabilities":{"session":{}}}`)
		p.agent = connect.must(t)
		defer p.agent.Close()
		for _, server := range []acp.MCPServer{&acp.MCPServerStdio{Name: "a", Command: "/a"}, &acp.MCPServerSSE{Name: "a"}} {
			_ = p.open(driver.SessionConfig{MCPServers: []acp.MCPServer{server}}).fails(t, driver.ErrUnsupported)
		}
		_, err := p.session("s", driver.SessionConfig{}).Prompt(t.Context())
		wantErr(t, err)
		p.expectSilence()
		p.hangUp()
	})
}

// tourOfTheAPI makes every request of the driver's, and returns what came of them.
func tourOfTheAPI(t *testing.T, agent *driver.Agent, dir string) (seen []any) {
	ctx, d := t.Context(), new(diary)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cfg := driver.SessionConfig{
		Dir: dir, AdditionalDirs: []string{dir}, Mode: "ask", Model: "stub-large", Permission: driver.AllowPaths(), OnUpdate: d.note,
		MCPServers:   []acp.MCPServer{&acp.MCPServerStdio{Name: "a", Command: filepath.Join(dir, "a")}, &acp.MCPServerHTTP{Name: "b", URL: "https://tools.invalid"}},
		SystemPrompt: &acp.SystemPrompt{Mode: acp.SystemPromptAppend, Content: []acp.ContentBlock{driver.Text("Be brief.")}},
	}
	s, err := agent.NewSession(ctx, cfg)
	must(err)
	for _, prompt := range []string{"edit", "steer", "cancel", "fail"} {
		turn, err := s.Prompt(ctx, driver.Text(prompt))
		must(err)
		if prompt == "steer" {
			must(turn.Steer(ctx, driver.Text("left")))
		}
		for u := range turn.Updates() {
			if seen = append(seen, describe(u)); describe(u) == "waiting" {
				turn.Cancel()
			}
		}
		r, err := turn.Wait()
		if prompt == "edit" {
			diff := r.ToolCalls[0].Content[0].(*acp.Diff)
			seen = append(seen, diff.Path, diff.OldText, diff.NewText)
		}
		seen = append(seen, r.Messages, r.Cancelled, len(r.ToolCalls), errors.Is(err, acp.ErrInternal))
	}
	state := s.State()
	fork, err := s.Fork(ctx, driver.SessionConfig{})
	must(errors.Join(err, s.Close(ctx)))
	<-s.Done()
	d.entries, cfg.Mode, cfg.Model = nil, "", ""
	_, err = agent.LoadSession(ctx, s.ID(), cfg)
	must(err)
	for stored, err := range agent.ListSessions(ctx, dir) {
		must(err)
		seen = append(seen, stored.SessionID)
	}
	must(errors.Join(agent.DeleteSession(ctx, fork.ID()), agent.Logout(ctx), agent.Close()))
	return append(seen, state.Mode, state.Model, state.Plan, state.Commands, d.read())
}

var tourScenario = stubagent.Scenario{
	Steering: true, Fork: true, RequireAuth: acp.MethodSessionNew,
	Prompts: []stubagent.Prompt{
		{Match: "edit", Steps: stubagent.Steps{
			stubagent.Say("a"), stubagent.Think("hm"), stubagent.Say("b"), stubagent.Plan{{Content: "Edit"}},
			stubagent.Update(`{"sessionUpdate":"available_commands_update","availableCommands":[{"name":"go","description":"","input":{"hint":"where"}}]}`),
			stubagent.Update(`{"sessionUpdate":"tool_call","toolCallId":"d","title":"","content":[{"type":"diff","path":"/x","oldText":"a\n\nb","newText":"c\n"}]}`),
			stubagent.Tool{Kind: acp.ToolEdit, Path: "x", Steps: stubagent.Steps{stubagent.Ask{Allowed: stubagent.Steps{stubagent.Say("allowed")}}}},
		}},
		{Match: "steer", Steps: stubagent.Steps{stubagent.AwaitSteer{}, stubagent.Say("${answer.text}")}},
		{Match: "cancel", Steps: stubagent.Steps{stubagent.Say("waiting"), stubagent.AwaitCancel{}}},
		{Match: "fail", Steps: stubagent.Steps{stubagent.Say("half"), stubagent.Fail{}}},
	},
}

func TestAProgramSeesTheSameInBothVersionsAndInTheirReplays(t *testing.T) {
	var want []any
	forEachVersion(t, func(t *testing.T, version int) {
		record := filepath.Join(t.TempDir(), "transcript.jsonl")
		for i, scenario := range []stubagent.Scenario{tourScenario, {Replay: record}} {
			opts := &driver.Options{Protocol: version, AuthMethod: "stub"}
			if i == 0 {
				opts.Record = record
			}
			agent := stubtest.New(t, scenario).Start(opts)
			same(t, version, agent.ProtocolVersion())
			got := tourOfTheAPI(t, agent, t.TempDir())
			if want == nil {
				want = got
			}
			same(t, want, got)
		}
		t.Run("schema", func(t *testing.T) {
			schema := schematest.Load(t)
			frames, err := transcripttest.Frames(record)
			same(t, nil, errors.Join(err, schema.Check(frames)))
		})
	})
}
