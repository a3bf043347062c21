package driver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestPermissionIsJudgedOnTheCallThatIsAskedAbout(t *testing.T) {
	const (
		read     = `tool_call "title":"Read","kind":"read"`
		finished = `tool_call_update "status":"completed"`
		command  = `tool_call "title":"Run"`
	)
	for name, c := range map[string]struct {
		before []string // updates of the call "t", or the end of the turn
		title  string   // in the question
		want   string
		calls  []string
	}{
		"an open call":                      {[]string{read}, "", "once", []string{"read Read"}},
		"an open call, under a new title":   {[]string{read}, "Read a", "once", []string{"read Read a"}},
		"announced twice":                   {[]string{read, `tool_call "title":"Read"`}, "", "once", []string{"read Read"}},
		"announced after an update":         {[]string{`tool_call_update "kind":"read"`, `tool_call "title":"Read"`}, "", "once", []string{"read Read"}},
		"a finished call's id, announced":   {[]string{read, finished, command}, "", "no", []string{"read Read", "other Run"}},
		"with the same title":               {[]string{read, finished, `tool_call "title":"Read"`}, "", "no", []string{"read Read", "other Read"}},
		"a failed call's id, asked about":   {[]string{read, `tool_call_update "status":"failed"`}, "Run", "no", []string{"read Read", "other Run"}},
		"a finish that is said twice":       {[]string{read, finished, read + `,"status":"completed"`}, "Run", "no", []string{"read Read", "other Run"}},
		"an open call's id, announced":      {[]string{read, command}, "", "no", []string{"other Run"}},
		"an earlier turn's open call":       {[]string{read, "end"}, "", "once", []string{"read Read"}},
		"its id, under a new title":         {[]string{read, "end"}, "Run", "no", []string{"other Run"}},
		"the id of a cancelled turn's call": {[]string{read, "cancel", "end"}, "", "no", []string{"other "}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
				s := p.session("s", driver.SessionConfig{Permission: driver.AllowKinds(acp.ToolRead)})
				turn, prompt := p.prompt(t.Context(), s)
				for _, step := range c.before {
					switch kind, members, _ := strings.Cut(step, " "); kind {
					case "cancel":
						turn.Cancel()
						p.expect(acp.MethodSessionCancel)
					case "end":
						p.end(prompt, acp.StopEndTurn)
						turn, prompt = p.prompt(t.Context(), s)
					default:
						p.update("s", kind, `"toolCallId":"t",`+members)
					}
				}
				title := ""
				if c.title != "" {
					title = fmt.Sprintf(`,"title":%q`, c.title)
				}
				p.send(`"id":0,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"t"%s},"options":%s}`, title, allKinds)
				same(t, c.want, p.outcome())
				p.end(prompt, acp.StopEndTurn)
				var calls []string
				for _, call := range start(turn.Wait).must(t).ToolCalls {
					calls = append(calls, string(call.Kind)+" "+call.Title)
				}
				same(t, c.calls, calls)
			})
		})
	}
}

func TestDroppingAFinishedCallKeepsTheNewOneWithItsID(t *testing.T) {
	play(t, nothing, driver.Options{MaxQueueBytes: 1700}, func(t *testing.T, p *puppet) {
		p.prompt(t.Context(), p.session("s", driver.SessionConfig{Permission: driver.AllowKinds(acp.ToolEdit)}))
		p.update("s", "tool_call", `"toolCallId":"t","title":"Read","status":"completed"`)
		p.update("s", "tool_call", `"toolCallId":"t","title":"Edit","kind":"edit"`)
		p.update("s", "tool_call", `"toolCallId":"third","title":""`)
		p.ask(0, "s", allKinds)
		same(t, "once", p.outcome())
	})
}
