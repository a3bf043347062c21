//go:build unix

package stdio_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/teardown"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

type panicWriter struct{}

func (panicWriter) Write([]byte) (int, error) { panic("in the writer") }

func TestPanicInStderrIsLoggedOnceAndBlocksNothing(t *testing.T) {
	var log strings.Builder
	// It writes more than a pipe holds.
	cmd := teardown.Command{Path: "sh", Args: []string{"-c", "seq 50000 >&2; echo done"}}
	p, err := stdio.Start(cmd, &teardown.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}, &stdio.Options{Stderr: panicWriter{}})
	if err != nil {
		t.Fatal(err)
	}
	lines := readToEOF(t, p)
	if err := p.Shutdown(context.Background()); err != nil || len(lines) != 1 || !strings.HasSuffix(p.Stderr(), "50000\n") {
		t.Errorf("Shutdown = %v, after %q", err, lines)
	}
	if n := strings.Count(log.String(), "in the writer"); n != 1 {
		t.Errorf("the panic was logged %d times:\n%s", n, &log)
	}
}
