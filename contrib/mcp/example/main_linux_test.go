package main

import (
	"bytes"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestTheServiceIsShort(t *testing.T) {
	source, err := os.ReadFile("main.go")
	check(t, err)
	if lines := bytes.Count(source, []byte("\n")); lines > 200 {
		t.Errorf("main.go has %d lines, and the docs promise at most 200", lines)
	}
}

const scenario = `
version: 1
store: store
steering: true
prompts:
  - match: (?s)^You were interrupted
    steps: [{say: "${prompt}"}]
  - match: ^ask
    steps: [{ask: {allowed: [{say: allowed}], rejected: [{say: rejected}]}}]
  - match: ^die
    steps: [kill]
`

// stubService also returns the folder in which the stub keeps its history.
func stubService(t *testing.T) (s *service, store string) {
	self, err := os.Executable()
	check(t, err)
	dir := t.TempDir()
	file := filepath.Join(dir, "scenario.yaml")
	check(t, os.WriteFile(file, []byte(scenario), 0o600))
	s = newService(t, "-agent-state", dir, self, "stubagent", "--scenario", file)
	s.call(http.MethodPut, "one", nil, "")
	return s, filepath.Join(dir, "store")
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	s, _ := stubService(t)
	w := s.watch("one")
	s.call(http.MethodPost, "one", text("ask"), "")
	question := w.until(driver.EntryQuestion)

	stranger := *s
	stranger.token = "another"
	stranger.call(http.MethodPost, "one", answer(question, acp.AllowOnce), "token")
	s.call(http.MethodPut, "..%2Fout", nil, "name")
	s.call(http.MethodGet, "two", nil, "no such task")
	s.call(http.MethodPost, "one", nil, "POST a form")
	s.call(http.MethodPost, "one", answer(question, "yes"), `"yes" is not allow_once`)
	s.call(http.MethodPost, "one", url.Values{"cursor": {"x"}, "answer": {"allow_once"}}, "cursor")
	s.git("branch", "task/taken")
	s.call(http.MethodPut, "taken", nil, "already exists")
	if out, err := s.command().CombinedOutput(); err == nil || !strings.Contains(string(out), "may still be at work") {
		t.Errorf("a second service on the same tasks: %v, %s", err, out)
	}

	s.call(http.MethodPut, "one", nil, "") // which leaves a live agent alone
	s.call(http.MethodPost, "one", answer(question, acp.RejectOnce), "")
	w.finish("rejected")
}

func TestATurnIsTakenUpAgainWithItsSteersEvenIfTheHistoryIsLost(t *testing.T) {
	s, store := stubService(t)
	w := s.watch("one")
	s.call(http.MethodPost, "one", text("ask first"), "")
	w.until(driver.EntryQuestion)
	s.call(http.MethodPost, "one", text("and then this"), "")
	s.kill()
	check(t, os.Rename(store, store+".lost"))
	s.start()
	w.connect()
	w.until(driver.EntryRestart)
	if w.until(driver.EntryTurnEnd); !strings.HasSuffix(w.reply(), "\nask first\nand then this") {
		t.Errorf("the new agent was told %q", w.reply())
	}
}

func TestATaskWhoseAgentDiedCanBeOpenedAgain(t *testing.T) {
	s, _ := stubService(t)
	w := s.watch("one")
	s.call(http.MethodPost, "one", text("die"), "")
	w.until(driver.EntryTurnEnd)
	w.until(driver.EntrySessionEnd)
	s.awaitLog("turn ended")
	s.call(http.MethodPost, "one", text("hello"), "SIGKILL")
	s.call(http.MethodPut, "one", nil, "")
	w.connect()
	w.finish("finish this:\ndie")
}

func TestADamagedRecordIsReportedAndKept(t *testing.T) {
	s, _ := stubService(t)
	s.kill()
	check(t, os.WriteFile(s.path("tasks/one.json"), []byte("{"), 0o600))
	s.start()
	s.call(http.MethodPut, "one", nil, "one.json")
}
