package teardown_test

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/teardown"
	"golang.org/x/sys/unix"
)

func init() {
	teardown.RegisterHelper("stub", func() { syscall.Exit(stubagent.Main(os.Args[1:])) })
}

const deafAgent = `version: 1
ignore_cancel: true
ignore_eof: true
ignore_term: true
prompts:
  - match: start
    steps:
      - child: {stubborn: true}
      - say: "${child} "
      - child: {stubborn: true, setsid: true}
      - say: "${child}"
turn:
  - hang: {}
`

func TestTurnKilledAtItsDeadlineSaysSoUnderEPERM(t *testing.T) {
	for name, inject := range map[string]func(*testing.T) func() int64{
		"in the sweep":          teardown.RefuseOneSweepSignal,
		"in every group signal": teardown.RefuseGroupSignals,
	} {
		t.Run(name, func(t *testing.T) {
			refused := inject(t)
			scenario := t.TempDir() + "/deaf.yaml"
			must(t, os.WriteFile(scenario, []byte(deafAgent), 0o600))
			const brief = 30 * time.Millisecond
			agent, err := driver.Start(t.Context(), driver.Command{
				Path: os.Args[0], Args: []string{"--scenario", scenario},
				Env: driver.Env{Set: map[string]string{teardown.HelperEnv: "stub"}},
			}, &driver.Options{CancelGrace: brief, Teardown: teardown.Options{ExitGrace: brief, TermGrace: brief}})
			must(t, err)
			defer agent.Close()
			run := func(timeout time.Duration, prompt string) (driver.Result, error) {
				session, err := agent.NewSession(t.Context(), driver.SessionConfig{Timeout: timeout})
				must(t, err)
				return session.Run(t.Context(), driver.Text(prompt))
			}

			started, err := run(0, "start")
			must(t, err)
			var children []unix.PollFd
			for text := range strings.FieldsSeq(started.Text) {
				pid, _ := strconv.Atoi(text)
				fd, err := unix.PidfdOpen(pid, 0)
				must(t, err)
				defer unix.Close(fd)
				children = append(children, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
			}

			_, err = run(brief, "hang")
			if timeout, ok := errors.AsType[*driver.TimeoutError](err); !ok || timeout.Kind != driver.TimeoutTurn {
				t.Errorf("the turn ended with %v, want its timeout", err)
			}
			report, err := agent.Shutdown(t.Context())
			if err != nil || report.Exit.Signal != "SIGKILL" || refused() == 0 {
				t.Errorf("got %+v, %v, after %d refusals; want a clean KILL after some", report, err, refused())
			}
			if gone, err := unix.Poll(children, 0); gone != 2 {
				t.Errorf("%d of 2 children are gone (%v)", gone, err)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
