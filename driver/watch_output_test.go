package driver_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// prints sends a chunk of a command's output as Codex and pi do. more has other members.
func (p *puppet) prints(call, text, more string) {
	p.update("s", "tool_call_update", fmt.Sprintf(`"toolCallId":%q,"_meta":{"terminal_output":{"terminal_id":"x","data":%q}}%s`, call, text, more))
}

func (p *puppet) runs(call string) {
	p.update("s", "tool_call", fmt.Sprintf(`"toolCallId":%q,"title":"Run","kind":"execute"`, call))
}

// outputs returns what a conversation shows of each call.
func outputs(entries []driver.Entry) (all []string) {
	for _, e := range fold(entries).Entries {
		if e.Kind == driver.EntryToolCall {
			all = append(all, e.ToolCall.Output)
		}
	}
	return all
}

func TestAConversationShowsARunningCommandsOutputOnce(t *testing.T) {
	play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		s := p.session("s", askWatchers)
		p.prompt(t.Context(), s)
		p.runs("t")
		p.prints("t", "one ", `,"status":"in_progress"`)
		p.prints("t", "two ", "")
		p.ask(0, "s", allKinds)
		p.prints("t", "three", "")
		same(t, []string{"one two three"}, outputs(kept(t, s)))
	})
}

func TestASecretThatIsSplitInACommandsOutputIsRedacted(t *testing.T) {
	play(t, nothing, driver.Options{Secrets: []string{"sk-QQQ-ZZZ"}}, func(t *testing.T, p *puppet) {
		s := p.session("s", askWatchers)
		_, prompt := p.prompt(t.Context(), s)
		p.runs("t")
		p.runs("u")
		p.prints("t", "key sk-QQQ", `,"status":"in_progress"`)
		p.ask(0, "s", allKinds)
		p.prints("u", "yes", "")
		p.prints("t", "-ZZZ ends", `,"status":"completed"`)
		same(t, []string{"key [redacted] ends", "ye"}, outputs(kept(t, s)))
		p.end(prompt, acp.StopEndTurn)
		same(t, []string{"key [redacted] ends", "yes"}, outputs(kept(t, s)))

		p.runs("idle")
		p.prints("idle", "yes", "")
		<-time.After(time.Minute)
		p.runs("done")
		p.prints("done", "yes", "")
		p.update("s", "tool_call_update", `"toolCallId":"done","status":"failed"`)
		<-time.After(time.Minute)
		entries := kept(t, s)
		same(t, []string{"yes", "yes"}, outputs(entries)[2:])
		same(t, driver.EntryToolCall, entries[len(entries)-1].Kind)
		if data, err := json.Marshal(entries); err != nil || strings.Contains(string(data), "sk-QQQ") || strings.Contains(string(data), "-ZZZ") {
			t.Errorf("the entries are %s, %v", data, err)
		}
	})
}

func TestASnapshotReplacesOutputThatIsHeldBack(t *testing.T) {
	play(t, nothing, driver.Options{Secrets: []string{"sk-hunter2"}}, func(t *testing.T, p *puppet) {
		s := p.session("s", watchable)
		p.prompt(t.Context(), s)
		p.runs("t")
		p.prints("t", "yes", "")
		p.update("s", "tool_call_update", `"toolCallId":"t","_meta":{"terminal_output_snapshot":{"data":"new sk-hun"}}`)
		p.prints("t", "ter2", "")
		same(t, []string{"new [redacted]"}, outputs(kept(t, s)))
	})
}

func TestOnlySoManyCallsHaveOutputHeldBack(t *testing.T) {
	play(t, nothing, driver.Options{Secrets: []string{"sk-hunter2"}}, func(t *testing.T, p *puppet) {
		s := p.session("s", watchable)
		p.prompt(t.Context(), s)
		for i := range 65 {
			p.runs(fmt.Sprint(i))
			p.prints(fmt.Sprint(i), "yes", "")
		}
		same(t, []string{"yes", "ye"}, outputs(kept(t, s))[:2])
	})
}
