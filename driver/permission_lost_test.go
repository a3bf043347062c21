package driver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
)

func TestACallIsNotJudgedOnWhatALimitLeftOfIt(t *testing.T) {
	const limit = 8 << 10
	edit := func(path string) string {
		return fmt.Sprintf(`"toolCallId":"t","title":"Edit","kind":"edit","locations":[{"path":%q}]`, rooted(path))
	}
	private, public := edit("/private/key"), edit("/public/a")
	pad := `"` + strings.Repeat("x", limit*3/4) + `"`
	cut := func(p *puppet) {
		p.update("s", "tool_call", private+`,"_meta":{"a":`+pad+`}`)
		p.update("s", "tool_call_update", `"toolCallId":"t","rawOutput":`+pad)
	}
	crowd := func(p *puppet, first string) {
		p.update("s", "tool_call", first+`,"rawOutput":`+pad)
		p.update("s", "tool_call", `"toolCallId":"u","title":"Other","rawOutput":`+pad)
	}
	huge := `"toolCallId":"t","title":"Edit","locations":[` + strings.Repeat(`{"path":""},`, 600_000) + `{"path":"/private/key"}]`
	for name, c := range map[string]struct {
		before func(*puppet)
		want   string
	}{
		"whole":                  {func(p *puppet) { p.update("s", "tool_call", public) }, "once"},
		"cut":                    {cut, "no"},
		"cut, and stated again":  {func(p *puppet) { cut(p); p.update("s", "tool_call_update", public) }, "once"},
		"dropped":                {func(p *puppet) { crowd(p, private) }, "no"},
		"another was dropped":    {func(p *puppet) { crowd(p, `"toolCallId":"v","title":"V"`) }, "once"},
		"too large to announce":  {func(p *puppet) { p.update("s", "tool_call", huge) }, "no"},
		"too large to update":    {func(p *puppet) { p.update("s", "tool_call", public); p.update("s", "tool_call_update", huge) }, "no"},
		"announced after a loss": {func(p *puppet) { p.update("s", "tool_call", huge); p.update("s", "tool_call", public) }, "once"},
	} {
		t.Run(name, func(t *testing.T) {
			withoutSchema(t)
			playBoth(t, nothing, driver.Options{MaxQueueBytes: limit}, func(t *testing.T, p *puppet) {
				s := p.session("s", driver.SessionConfig{Permission: driver.FirstOf(driver.RejectPaths(rooted("/private")), driver.AllowAll())})
				start(func() (driver.Result, error) { return s.Run(t.Context(), driver.Text("go")) })
				p.expect("session/prompt")
				c.before(p)
				p.ask(0, "s", allKinds)
				same(t, c.want, p.outcome())
				same(t, c.want == "no", strings.Contains(p.logged(), "part of the tool call was dropped"))
			})
		})
	}
}
