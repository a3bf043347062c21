//go:build unix

package driver_test

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
)

// deepLink returns a short path in dir that ends in a link to target, and whose
// resolved spelling is longer than PATH_MAX. It is 18 levels down.
func deepLink(t *testing.T, dir, target string) string {
	t.Helper()
	width := 240
	if runtime.GOOS != "linux" {
		width = 60
	}
	half := strings.Repeat(strings.Repeat("d", width)+"/", 9)
	hostedMust(t, os.MkdirAll(dir+"/"+half, 0o777), os.Symlink(half, dir+"/a"),
		os.MkdirAll(dir+"/a/"+half, 0o777), os.Symlink(half, dir+"/a/b"), os.Symlink(target, dir+"/a/b/notes"))
	return dir + "/a/b/notes"
}

func TestPathPoliciesJudgeWhereACallLeads(t *testing.T) {
	top, extra := t.TempDir(), t.TempDir()
	work := top + "/link"
	hostedMust(t, os.MkdirAll(top+"/real/src/a/b", 0o755), os.MkdirAll(top+"/real/private", 0o755), os.Mkdir(top+"/real2", 0o755),
		os.Symlink("real", work), os.Symlink(top+"/real2", work+"/out"), os.Symlink(top+"/absent", work+"/dangling"),
		os.Symlink("../private", work+"/src/peek"), os.Symlink("src/a/b", work+"/deep"), os.Symlink("loop", work+"/loop"),
		os.Symlink(work+"/src", top+"/in"), os.Symlink(top+"/real2", work+"/private/away"))
	r := hostedStart(t, hostedSetup{config: driver.SessionConfig{Dir: work, AdditionalDirs: []string{extra}}})
	call := func(kind acp.ToolKind, paths ...string) (c driver.ToolCall) {
		c.Kind = kind
		for _, path := range paths {
			c.Locations = append(c.Locations, acp.ToolCallLocation{Path: path})
		}
		return c
	}
	edit := func(paths ...string) driver.ToolCall { return call(acp.ToolEdit, paths...) }
	with := func(c driver.ToolCall, content acp.ToolCallContent) driver.ToolCall {
		c.Content = []acp.ToolCallContent{content}
		return c
	}
	tooDeep := deepLink(t, work, top+"/real/.env")
	var later acp.ToolCall
	hostedMust(t, acp.Unmarshal([]byte(`{"toolCallId":"t","title":"","content":[{"type":"diff","changes":[{"path":"/f"}]}]}`), &later))
	laterDiff := later.Content[0]
	all, src, private := driver.AllowPaths(), driver.AllowPaths("src"), driver.RejectPaths("private", ".env")
	allow, reject, none := driver.Allow(), driver.Reject(), driver.Decision{}
	for name, c := range map[string]struct {
		policy driver.Policy
		call   driver.ToolCall
		want   driver.Decision
	}{
		"inside":                        {all, edit(work+"/new/f", top+"/real/f", extra+"/f", "src/f"), allow},
		"the directory itself":          {all, call(acp.ToolSearch, work), allow},
		"no path":                       {all, edit(), none},
		"one outside":                   {all, edit(work+"/f", top+"/f"), none},
		"a longer name":                 {all, edit(top + "/real2/f"), none},
		"up":                            {all, edit(work + "/../f"), none},
		"a new file behind a link":      {all, edit(work + "/out/new/f"), none},
		"a dangling link":               {all, edit(work + "/dangling"), none},
		"up from a link":                {all, edit(work + "/out/../f"), none},
		"up, for a tool that cleans":    {all, edit(work + "/deep/../../f"), none},
		"a loop":                        {all, edit(work + "/loop"), none},
		"home":                          {all, edit("~/f"), none},
		"a URL":                         {all, edit("file:///f"), none},
		"an empty path":                 {all, edit(""), none},
		"a diff inside":                 {all, with(edit(), &acp.Diff{Path: work + "/f"}), allow},
		"a diff outside":                {all, with(edit(work+"/f"), &acp.Diff{Path: top + "/f"}), none},
		"execute":                       {all, call(acp.ToolExecute, work), none},
		"fetch":                         {all, call(acp.ToolFetch, work), none},
		"a later kind":                  {all, call("deploy", work), none},
		"a terminal":                    {all, with(edit(work+"/f"), &acp.Terminal{}), none},
		"a block":                       {all, with(edit(work+"/f"), &acp.Content{}), allow},
		"unknown content":               {all, with(edit(work+"/f"), &acp.UnknownToolCallContent{Type: "patch"}), none},
		"unknown content, not rejected": {private, with(edit(work+"/f"), &acp.UnknownToolCallContent{Type: "chart"}), none},
		"a diff in a later form":        {all, with(edit(work+"/f"), laterDiff), none},
		"a later diff, rejected":        {private, with(edit(work+"/f"), laterDiff), reject},
		"a dir that leads out":          {driver.AllowPaths("src", "out"), edit(top + "/real2/f"), none},
		"beside one that leads out":     {driver.AllowPaths("out", "src"), edit(work + "/src/f"), allow},
		"below one that leads out":      {driver.AllowPaths("out/new"), edit(work + "/out/new/f"), none},
		"up from one that leads out":    {driver.AllowPaths("out/.."), edit(top + "/f"), none},
		"an absolute one that does":     {driver.AllowPaths(work+"/out", top+"/real/out"), edit(top + "/real2/f"), none},
		"a dir that leads inside":       {driver.AllowPaths("deep"), edit(work + "/src/a/b/f"), allow},
		"a dir that is spelled out":     {driver.AllowPaths("../real2"), edit(top + "/real2/f"), allow},
		"a rejected dir leads out":      {driver.RejectPaths("out"), edit(top + "/real2/f"), reject},
		"a link too deep to see":        {all, edit(tooDeep), none},
		"a link too deep, rejected":     {private, edit(tooDeep), reject},
		"through a link outside":        {all, edit(top + "/in"), allow},
		"deleting a link outside":       {all, call(acp.ToolDelete, top+"/in"), none},
		"in a relative dir":             {src, edit(work + "/src/f"), allow},
		"beside a relative dir":         {src, edit(work + "/f"), none},
		"in an absolute dir":            {driver.AllowPaths(top + "/real2"), edit(work + "/out/f"), allow},
		"rejected":                      {private, edit(work+"/f", work+"/private/new/f"), reject},
		"a rejected file":               {private, call(acp.ToolExecute, top+"/real/.env"), reject},
		"rejected behind a link":        {private, edit(work + "/src/peek/f"), reject},
		"a link out of a rejected dir":  {private, edit(work + "/private/away/f"), reject},
		"moving what holds one":         {private, call(acp.ToolMove, top+"/real"), reject},
		"searching what holds one":      {private, call(acp.ToolSearch, work), none},
		"what cannot be placed":         {private, edit("~/f"), reject},
		"not rejected":                  {private, edit(work+"/private2", work+"/.envrc"), none},
		"all the session's rejected":    {driver.RejectPaths(), edit(extra + "/f"), reject},
		"rejected before it is allowed": {driver.FirstOf(private, all), edit(work + "/.env"), reject},
		"allowed when not rejected":     {driver.FirstOf(private, all), edit(work + "/f"), allow},
		"the kind and the place":        {driver.AllOf(driver.AllowKinds(acp.ToolEdit), src), edit(work + "/src/f"), allow},
		"the place but not the kind":    {driver.AllOf(driver.AllowKinds(acp.ToolRead), src), edit(work + "/src/f"), none},
	} {
		got, err := c.policy(t.Context(), driver.PermissionRequest{Session: r.session, ToolCall: c.call})
		hostedMust(t, err)
		hostedEqual(t, name, got, c.want)
	}
	if _, err := private(t.Context(), driver.PermissionRequest{ToolCall: edit(work)}); err == nil {
		t.Error("relative dirs with no session should be an error, which refuses")
	}
}

func TestAPathPolicySeesThePathThatWasAnnouncedEarlier(t *testing.T) {
	r := hostedStart(t, hostedSetup{
		config: driver.SessionConfig{Permission: driver.AllowPaths("src")},
		scenario: stubagent.Scenario{Turn: stubagent.Steps{stubagent.Tool{Kind: acp.ToolEdit, Path: "${prompt}", Steps: stubagent.Steps{
			stubagent.Ask{Allowed: stubagent.Steps{stubagent.Say("yes")}, Rejected: stubagent.Steps{stubagent.Say("no")}},
		}}}},
	})
	for path, want := range map[string]string{"src/f": "yes", "f": "no"} {
		result, err := r.session.Run(t.Context(), driver.Text(path))
		hostedMust(t, err)
		hostedEqual(t, path, result.Text, want)
	}
}

func TestADiffThatCannotBeReadIsNotJudgedByItsLocations(t *testing.T) {
	playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
		dir := t.TempDir()
		p.session("s", driver.SessionConfig{Dir: dir, Permission: driver.AllowPaths()})
		for id, c := range []struct{ diff, want string }{
			{`"path":"f","newText":""`, "once"}, {`"changes":[{"path":"/f"}]`, "no"}, {`"path":"/f"`, "no"},
		} {
			p.update("s", "tool_call", `"toolCallId":"t","title":"","locations":[{"path":"f"}],"content":[{"type":"diff",`+c.diff+`}]`)
			p.ask(id, "s", allKinds)
			hostedEqual(t, c.diff, p.outcome(), c.want)
		}
	})
}
