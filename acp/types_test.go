package acp_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
)

func TestApplyReplacesOnlyWhatAnUpdateHas(t *testing.T) {
	const full = `"title":"t","name":"n","kind":"edit","status":"failed","content":[{"type":"terminal","terminalId":"x"}],` +
		`"locations":[{"path":"/a"}],"rawInput":1,"rawOutput":2,"_meta":{}`
	var call acp.ToolCall
	for _, step := range []struct{ update, want string }{
		{full, full},
		{`"title":null,"name":null,"kind":null,"status":null,"content":null,"locations":null,"rawInput":null,"rawOutput":null,"_meta":null`, full},
		{`"title":"","name":"","content":[],"locations":[],"rawOutput":3`,
			`"title":"","kind":"edit","status":"failed","content":[],"locations":[],"rawInput":1,"rawOutput":3,"_meta":{}`},
	} {
		u, err := acp.UnmarshalUpdate([]byte(`{"sessionUpdate":"tool_call_update","toolCallId":"c",` + step.update + `}`))
		if err != nil {
			t.Fatal(err)
		}
		call.Apply(u.(*acp.ToolCallUpdate))
		if diff := cmp.Diff(`{"sessionUpdate":"tool_call","toolCallId":"c",`+step.want+`}`, string(marshal(t, call))); diff != "" {
			t.Errorf("after %s (-want +got):\n%s", step.update, diff)
		}
	}
}

func TestPatchTellsAbsentFromNullFromEmpty(t *testing.T) {
	for member, want := range map[string]string{
		`"other":0`:    `zero=true null=false set=false stored="old"`,
		`"title":null`: `zero=false null=true set=false stored=""`,
		`"title":""`:   `zero=false null=false set=true stored=""`,
		`"title":"a"`:  `zero=false null=false set=true stored="a"`,
	} {
		var u acp.SessionInfoUpdate
		if err := acp.Unmarshal([]byte("{"+member+"}"), &u); err != nil {
			t.Fatal(err)
		}
		stored := "old"
		u.Title.Apply(&stored)
		_, set := u.Title.Get()
		if got := fmt.Sprintf("zero=%v null=%v set=%v stored=%q", u.Title.IsZero(), u.Title.IsNull(), set, stored); got != want {
			t.Errorf("%s: got %s, want %s", member, got, want)
		}
	}
}

func TestErrorsMatchByCodeAlone(t *testing.T) {
	sentinels := []*acp.Error{
		acp.ErrParse, acp.ErrInvalidRequest, acp.ErrMethodNotFound, acp.ErrInvalidParams,
		acp.ErrInternal, acp.ErrRequestCancelled, acp.ErrAuthRequired, acp.ErrResourceNotFound,
	}
	for _, sent := range sentinels {
		err := fmt.Errorf("call: %w", &acp.Error{Code: sent.Code, Message: "in the agent's words"})
		for _, target := range sentinels {
			if got := errors.Is(err, target); got != (target == sent) {
				t.Errorf("errors.Is(%v, %v) = %v", err, target, got)
			}
		}
	}
}

func TestErrorTextShowsTheStartOfItsData(t *testing.T) {
	got := (&acp.Error{Code: -1, Message: "m", Data: quote(strings.Repeat("x", 1<<20))}).Error()
	if !strings.HasPrefix(got, `m (code -1): "xxx`) || len(got) > 600 {
		t.Errorf("got %.700s", got)
	}
}

func TestTextOfIsEmptyForAllButText(t *testing.T) {
	for _, block := range []acp.ContentBlock{nil, (*acp.TextContent)(nil), &acp.ImageContent{Data: "AA=="}} {
		if got := acp.TextOf(block); got != "" {
			t.Errorf("TextOf(%#v) = %q", block, got)
		}
	}
}
