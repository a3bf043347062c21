package stubagent

import (
	"fmt"
	"slices"
	"strings"
)

// A Step is one thing that a stub does. Only this package's types are steps,
// and later releases may add more.
// In a file a step goes by its type's name in snake case: "await_cancel".
type Step interface {
	run(*script) error
}

// Steps run in order.
type Steps []Step

// everyStep is the vocabulary of the file format.
var everyStep = Steps{
	Say(""), Think(""), Plan{}, Tool{}, Update(""),
	Ask{}, ReadFile{}, WriteFile{}, Terminal{}, Call{}, Notify{},
	EditFile{}, CallTool{},
	End(""), Reply(""), Fail{}, Proceed{},
	If{}, Repeat{}, Parallel{}, Sleep(0), Await(""), AwaitCancel{}, AwaitSteer{}, Rendezvous{}, Mark(""), Pause(""),
	Exit(0), Crash{}, Kill{}, Hang{}, StopReading{}, CloseOutput{}, Raw(""), Stderr(""), Flood{}, Child{},
}

// A need is something that a step requires, such as a session. A scenario that
// has the step where that is missing is refused before it starts.
type need int

const (
	needSession need = 1 << iota
	needRequest
	needTurn
)

func needs(step Step) need {
	switch step := step.(type) {
	case Say, Think, Plan, Tool, Update, Ask, ReadFile, WriteFile, Terminal, CallTool:
		return needSession
	case Flood:
		if !step.Stderr {
			return needSession
		}
	case Reply, Fail, Proceed, AwaitCancel:
		return needRequest
	case End, AwaitSteer:
		return needTurn
	}
	return 0
}

// oneOf accepts the empty value too, which stands for a default.
func oneOf[T ~string](what string, value T, known ...string) error {
	if value == "" || slices.Contains(known, string(value)) {
		return nil
	}
	return fmt.Errorf("unknown %s %q; want one of %s", what, value, strings.Join(known, ", "))
}
