package driver_test

import (
	"encoding/base64"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/redact"
)

func TestWhatV2KeepsByIDIsBounded(t *testing.T) {
	const rounds, limit = 200, 256 << 10
	large := strings.Repeat("x", 30<<10)
	shows := func(i int) string { return fmt.Sprintf(`{"type":"terminal","terminalId":"%d"}`, i) }
	for name, send := range map[string]func(*puppet, int){
		"the content of a terminal's call": func(p *puppet, i int) {
			p.update("s", "tool_call_update", fmt.Sprintf(`"toolCallId":"%d","content":[%s,{"type":"content","content":{"type":"text","text":%q}}]`, i, shows(i), large))
		},
		"the _meta of a terminal's call": func(p *puppet, i int) {
			p.update("s", "tool_call_update", fmt.Sprintf(`"toolCallId":"%d","status":"completed","content":[%s],"_meta":{"a":%q}`, i, shows(i), large))
			p.idle(acp.StopEndTurn)
		},
		"the id of a terminal's call": func(p *puppet, i int) {
			p.update("s", "tool_call_update", fmt.Sprintf(`"toolCallId":"%d%s","content":[%s]`, i, large, shows(i)))
		},
		"the terminals of questions": func(p *puppet, i int) {
			var all []string
			for j := range 300 {
				all = append(all, shows(i*300+j))
			}
			p.askAbout(`{"type":"tool_call","toolCall":{"toolCallId":"t","content":[` + strings.Join(all, ",") + `]}}`)
		},
		"compactions": func(p *puppet, i int) {
			p.update("s", "compaction_update", fmt.Sprintf(`"compactionId":"%d","status":%q`, i, large))
		},
		"messages":  func(p *puppet, i int) { p.chunk(fmt.Sprint(i, large), large) },
		"terminals": func(p *puppet, i int) { p.output(fmt.Sprint(i, large), large) },
	} {
		t.Run(name, func(t *testing.T) {
			playV2(t, driver.Options{MaxQueueBytes: limit}, func(t *testing.T, p *puppet) {
				p.session("s", driver.SessionConfig{})
				heap := func() int64 {
					p.mu.Lock()
					p.frames = nil
					p.log.Reset()
					p.mu.Unlock()
					var stats runtime.MemStats
					runtime.GC()
					runtime.ReadMemStats(&stats)
					return int64(stats.HeapAlloc)
				}
				opening, before := p.frames, heap()
				for i := range rounds {
					send(p, i)
				}
				if grown := heap() - before; grown > int64(rounds*len(large)/2) {
					t.Errorf("the heap grew by %d KiB, with a limit of %d", grown>>10, limit>>10)
				}
				p.frames = opening
			})
		})
	}
}

func (p *puppet) output(terminal, text string) {
	p.update("s", "terminal_output_chunk", fmt.Sprintf(`"terminalId":%q,"data":%q`, terminal, base64.StdEncoding.EncodeToString([]byte(text))))
}

func TestAPatchIsNotMultipliedByItsChanges(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		turn := p.working(p.session("s", driver.SessionConfig{}))
		const n, change = 100, `{"operation":"modify","path":"/w/x"}`
		patch := "--- a/x\n+++ b/x\n" + strings.Repeat("@@ -1 +1 @@\n-a\n+b\n", n)
		p.update("s", "tool_call_update", fmt.Sprintf(`"toolCallId":"t","kind":"edit","content":[{"type":"diff","patch":{"format":"git_patch","text":%q},"changes":[%s]}]`,
			patch, strings.Repeat(change+",", n-1)+change))
		same(t, true, len(p.result(turn).ToolCalls[0].Content) < n*n/2)
	})
}

func TestATurnWhoseMessageCouldNotBeReadIsNotEmpty(t *testing.T) {
	playV2(t, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{})
		for _, kind := range []string{"agent_message", "tool_call_content_chunk"} {
			turn := p.working(s)
			p.update("s", kind, `"content":[]`)
			same(t, false, p.result(turn).Empty)
		}
	})
}

func TestWatchersGetNoSecretFromATerminalThatNoCallShows(t *testing.T) {
	playV2(t, driver.Options{Secrets: []string{"correct-horse-battery"}}, func(t *testing.T, p *puppet) {
		s := p.session("s", driver.SessionConfig{WatchBytes: 1 << 20})
		turn := p.working(s)
		p.output("a", "is correct-ho")
		p.output("a", "rse-battery, corr")
		p.result(turn)
		var shown string
		for e := range s.Watch(t.Context(), driver.Cursor{}) {
			if u, ok := e.Update.(*acp.UnknownUpdate); ok {
				shown += strings.Trim(string(membersOf(u.Raw)["text"]), `"`)
			} else if e.Kind == driver.EntryTurnEnd {
				break
			}
		}
		same(t, "is "+redact.Mark+", corr", shown)
	})
}
