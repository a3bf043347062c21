package routes

import (
	"strconv"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
)

func TestSubagentsAreBoundedAndGoWithTheirSession(t *testing.T) {
	var table Table[string]
	a, b := new("a"), new("b")
	table.Add("a", a)
	table.Add("b", b)
	long := acp.SessionID(strings.Repeat("x", 4<<10+1))
	table.Adopt("a", long)
	for i := range 4097 {
		table.Adopt("a", acp.SessionID(strconv.Itoa(i)))
	}
	table.Adopt("b", "0") // another session's subagent
	table.Adopt("b", "a") // another session
	for id, want := range map[acp.SessionID]*string{long: nil, "0": a, "4095": a, "4096": nil, "a": a} {
		if got := table.Get(id); got != want {
			t.Errorf("%.10q leads to %v, want %v", id, got, want)
		}
	}
	table.Remove("a")
	if table.Get("a") != nil || !table.Add("a", a) || table.Get("0") != nil {
		t.Error("a session or its subagent outlived its removal")
	}
}

func TestEarlyUpdatesAreHeldForFewAndShortIDs(t *testing.T) {
	var early Early
	hold := func(id string) bool {
		return early.Hold(&acp.SessionNotification{SessionID: acp.SessionID(id)}, 1, 1<<20)
	}
	if hold("no session is being opened") {
		t.Error("an update that nobody can claim was held")
	}
	early.Expect()
	if hold(strings.Repeat("x", 4<<10+1)) {
		t.Error("a long id was held")
	}
	for i := range 300 {
		if held := hold(strconv.Itoa(i)); held != (i <= 256) {
			t.Fatalf("id number %d: held = %v", i, held)
		}
	}
}
