//go:build unix

package driver_test

import (
	"os"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
)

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
