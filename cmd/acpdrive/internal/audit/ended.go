package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/teardown"
)

// maxNames is how many different names of processes are told.
const maxNames = 8

// Ended counts the processes that did not exit by themselves.
type Ended struct {
	agents, terminals, others int
	names                     []string // of the others
}

func (e *Ended) addReport(report *teardown.Report) {
	if report == nil {
		return
	}
	if report.EndedBy == teardown.StepTerm || report.EndedBy == teardown.StepKill {
		e.agents++
	}
	for _, process := range report.Swept {
		e.others++
		if name := fmt.Sprintf("%q", process.Name); len(e.names) <= maxNames && !slices.Contains(e.names, name) {
			e.names = append(e.names, name)
		}
	}
}

// addTerminal counts a terminal by the signal that begins its end.
func (e *Ended) addTerminal(signal *teardown.Signal) {
	if signal.Group && signal.Name == "SIGTERM" {
		e.terminals++
	}
}

// String lists what was ended. It is empty if nothing was.
func (e Ended) String() string {
	var parts []string
	if e.agents > 0 {
		parts = append(parts, count(e.agents, "agent", "agents")+" that had to be signalled")
	}
	if e.terminals > 0 {
		parts = append(parts, count(e.terminals, "hosted command", "hosted commands"))
	}
	if e.others > 0 {
		names := strings.Join(e.names[:min(len(e.names), maxNames)], ", ")
		if len(e.names) > maxNames {
			names += ", …"
		}
		parts = append(parts, fmt.Sprintf("%s left running (%s)", count(e.others, "process", "processes"), names))
	}
	return strings.Join(parts, "; ")
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
