package host

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/terminal"
)

func TestFinishedTerminalsAreBoundedInNumberAndBytes(t *testing.T) {
	megabyte := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		command string
		args    []string
		kept    int
	}{
		"short commands": {"ls", nil, 1024},
		"long lines":     {megabyte, nil, 16},
		"long arguments": {"echo", []string{megabyte, megabyte}, 8},
	} {
		var set terminalSet
		var last *Terminal
		for range 1100 {
			last = &Terminal{Terminal: new(terminal.Terminal), Command: c.command, Args: c.args, id: acp.TerminalID("t"), stop: func() {}}
			set.open = append(set.open, last)
			set.retire(last)
		}
		if n := len(set.finished); n != c.kept || set.finished[n-1] != last {
			t.Errorf("%s: %d are kept, want the last %d", name, n, c.kept)
		}
	}
}

// It would land after the later writes that its leaving let go ahead.
func TestAWriteThatHasLeftTheQueueMayNotGoAhead(t *testing.T) {
	var queue WriteQueue
	place := queue.Join()
	place.Leave()
	if err := place.wait(t.Context()); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want a cancellation", err)
	}
}
