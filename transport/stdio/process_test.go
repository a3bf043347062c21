//go:build unix

package stdio_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/acpdrive/acpdrive/teardown"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func shell(t *testing.T, script string, stop *teardown.Options) *stdio.Process {
	t.Helper()
	p, err := stdio.Start(teardown.Command{Path: "sh", Args: []string{"-c", script}}, stop, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Shutdown(t.Context()); err != nil { // the context has ended: KILL at once
			t.Error(err)
		}
	})
	return p
}

func readToEOF(t *testing.T, p *stdio.Process) (lines []string) {
	t.Helper()
	for {
		line, err := p.ReadMessage()
		if errors.Is(err, io.EOF) {
			return lines
		}
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, string(line))
	}
}

func TestLinesWrittenBeforeExitOutliveThePipes(t *testing.T) {
	p := shell(t, "echo one; printf two; echo why >&2; exit 3", nil)
	if err := p.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"one", "two"}, readToEOF(t, p)); diff != "" {
		t.Errorf("lines (-want +got):\n%s", diff)
	}
	if got := p.Stderr(); got != "why\n" || p.Tree().ExitStatus().Code != 3 {
		t.Errorf("stderr %q, %v; want why and status 3", got, p.Tree().ExitStatus())
	}
}

func TestChildHoldingThePipesDelaysNoEOF(t *testing.T) {
	p := shell(t, "trap '' TERM; sleep 600 & echo bye", &teardown.Options{TermGrace: 1 << 50})
	if diff := cmp.Diff([]string{"bye"}, readToEOF(t, p)); diff != "" {
		t.Errorf("lines (-want +got):\n%s", diff)
	}
	select {
	case <-p.Tree().Done():
		t.Error("the child that holds the pipes is gone, so this shows nothing")
	default:
	}
}

func TestEOFIsNotExit(t *testing.T) {
	p := shell(t, "exec >&-; read line", nil)
	readToEOF(t, p)
	select {
	case <-p.Tree().Exited():
		t.Error("a live process is reported as exited")
	default:
	}
}

func TestStderrFloodNeverBlocksTheChild(t *testing.T) {
	p := shell(t, "head -c 5000000 /dev/zero >&2; echo last words >&2; echo done", nil)
	if diff := cmp.Diff([]string{"done"}, readToEOF(t, p)); diff != "" {
		t.Errorf("lines (-want +got):\n%s", diff)
	}
	<-p.Tree().Exited()
	if got := p.Stderr(); len(got) > 4096 || !strings.HasSuffix(got, "last words\n") {
		t.Errorf("the tail has %d bytes and ends %q", len(got), got[max(0, len(got)-20):])
	}
}

func TestWriteToAChildThatStoppedReadingHonoursItsContext(t *testing.T) {
	p := shell(t, "head -c 1 >/dev/null; echo stopped; exec sleep 600", nil)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = p.ReadMessage()
		cancel()
	}()
	if err := p.WriteMessage(ctx, bytes.Repeat([]byte("x"), 4<<20)); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want context.Canceled", err)
	}
}

func Example() {
	ctx := context.Background()
	cat, err := stdio.Start(teardown.Command{Path: "cat"}, nil, nil)
	if err != nil {
		panic(err)
	}
	defer func() { _ = cat.Shutdown(ctx) }()

	if err := cat.WriteMessage(ctx, []byte("hello")); err != nil {
		panic(err)
	}
	line, err := cat.ReadMessage()
	fmt.Println(string(line), err)
	// Output: hello <nil>
}
