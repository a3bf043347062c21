package cli

import (
	"sync/atomic"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// An ending is what remains of an agent. It is zero if no process was started.
type ending struct {
	agent  *driver.Agent
	report *teardown.Report
	left   error // what could not be ended or written

	neverReady bool // the handshake failed
}

// withAgent starts an agent, has use use it, and ends it.
func (a *app) withAgent(l launch, use func(*driver.Agent) error) (ending, error) {
	var exit atomic.Pointer[driver.Event] // a failed Start returns neither agent nor report
	onEvent := l.options.OnEvent
	l.options.OnEvent = func(event driver.Event) {
		if event.Kind == driver.EventExit {
			exit.Store(&event)
		}
		onEvent(event)
	}
	agent, err := driver.Start(a.ctx, l.command, &l.options)
	if err != nil {
		if event := exit.Load(); event != nil {
			return ending{agent: event.Agent, report: event.Report, neverReady: true}, err
		}
		return ending{}, err
	}
	err = use(agent)
	report, left := agent.Shutdown(a.killCtx)
	return ending{agent: agent, report: &report, left: left}, err
}

// tellEnded says what teardown had to end. It follows the last teardown.
func (a *app) tellEnded(log *audit.Log) {
	if ended := log.Ended().String(); ended != "" {
		a.console.Note(console.Line{Text: "ended at teardown: " + ended, TextStyle: console.Dim})
	}
}
