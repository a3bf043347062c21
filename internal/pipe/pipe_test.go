package pipe

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
)

func newOutput(t *testing.T) (*Output, *os.File) {
	t.Helper()
	out, child, err := NewOutput()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { out.Close(); child.Close() })
	return out, child
}

func write(t *testing.T, f *os.File, text string) {
	t.Helper()
	if _, err := f.WriteString(text); err != nil {
		t.Fatal(err)
	}
}

func wantRest(t *testing.T, r io.Reader, want string) {
	t.Helper()
	if got, err := io.ReadAll(r); err != nil || string(got) != want {
		t.Errorf("read %d bytes, %.20q, %v; want %d, %.20q", len(got), got, err, len(want), want)
	}
}

func TestCutKeepsWhatWasWritten(t *testing.T) {
	for _, stillHeld := range []bool{true, false} {
		out, child := newOutput(t)
		text := strings.Repeat("0123456789", 400)
		write(t, child, text)
		if !stillHeld {
			child.Close()
		}
		out.Cut()
		out.Close()
		wantRest(t, out, text)
	}
}

func TestCutEndsAReadUnderWayAndLosesNothing(t *testing.T) {
	for range 200 {
		out, child := newOutput(t)
		done := make(chan struct{})
		go func() {
			defer close(done)
			wantRest(t, out, "onetwo")
		}()
		write(t, child, "one")
		write(t, child, "two")
		out.Cut()
		<-done
		out.Close()
		child.Close()
	}
}

func TestDrainTakesWhatComesAfterTheCut(t *testing.T) {
	out, child := newOutput(t)
	out.Cut()
	write(t, child, "late")
	wantRest(t, out, "")
	child.Close()
	var late strings.Builder
	if out.Drain(&late, make([]byte, 16)); late.String() != "late" {
		t.Errorf("drained %q", late.String())
	}
}

func TestClosingTheInputEndsABlockedWriteAndKeepsWhatWasWritten(t *testing.T) {
	host, child, err := NewInput()
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close()
	write(t, host, "first")
	failed := make(chan error)
	go func() {
		_, err := host.Write(make([]byte, 4<<20))
		failed <- err
	}()
	start := make([]byte, len("first")+1) // the second write has begun
	if _, err := io.ReadFull(child, start); err != nil || string(start) != "first\x00" {
		t.Errorf("read %q, %v", start, err)
	}
	host.Close()
	if err := <-failed; !errors.Is(err, os.ErrClosed) {
		t.Errorf("the write: %v", err)
	}
	if _, err := io.Copy(io.Discard, child); err != nil {
		t.Errorf("no end of file: %v", err)
	}
}
