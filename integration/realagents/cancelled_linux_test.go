package realagents

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// Codex answers a cancellation and lets the command run on, unless the command has
// only just begun. It tells nobody when that moment has passed.
func TestCancelledCommandCanBeEndedAndTheAgentKept(t *testing.T) {
	agent := start(t, codex.mocked(t), driver.Options{})
	session := open(t, agent, driver.SessionConfig{Permission: driver.AllowAll()})
	fifos := map[string]*os.File{}
	for _, name := range []string{"started", "gate"} {
		path := filepath.Join(session.Dir(), name)
		check(t, syscall.Mkfifo(path, 0o600))
		fifo, err := os.OpenFile(path, os.O_RDWR, 0)
		check(t, err)
		defer fifo.Close()
		fifos[name] = fifo
	}
	turn, err := session.Prompt(bounded(t), driver.Text("mock:run sh -c 'sleep 1; echo >started; read x <gate; touch late' slow"))
	check(t, err)
	check(t, fifos["started"].SetReadDeadline(time.Now().Add(patience)))
	_, err = fifos["started"].Read(make([]byte, 1))
	check(t, err)
	turn.Cancel()
	_, err = turn.Wait()
	check(t, err)

	runsOn := func() bool {
		processes, err := agent.Processes()
		check(t, err)
		return slices.ContainsFunc(processes, func(p teardown.Member) bool { return slices.Contains(p.Command, "slow") })
	}
	if !runsOn() {
		t.Fatalf("the command is not listed; running: %+v", others(t))
	}
	ended, err := turn.EndProcesses(bounded(t))
	check(t, err)
	if runsOn() {
		t.Errorf("the command runs on after %v were ended", ended)
	}
	_, err = fifos["gate"].WriteString("\n")
	check(t, err)
	run(t, session, "mock:run echo yes >again")
	wantFile(t, filepath.Join(session.Dir(), "again"), "yes\n")
	wantNoFile(t, filepath.Join(session.Dir(), "late"))
}
