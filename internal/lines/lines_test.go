package lines

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
)

const tooLargeMark = "<too large>"

// readAll returns every line, with a mark for each that was over the limit.
func readAll(t testing.TB, r *lineReader) (lines []string) {
	t.Helper()
	for {
		line, err := r.next()
		switch {
		case errors.Is(err, ErrTooLarge):
			lines = append(lines, tooLargeMark)
		case errors.Is(err, io.EOF):
			return lines
		case err != nil:
			t.Fatal(err)
		default:
			lines = append(lines, string(line))
		}
	}
}

// splitPlainly is the reference that the framer must agree with.
func splitPlainly(input string, limit int) (lines []string) {
	for line := range strings.SplitSeq(input, "\n") {
		if line = strings.TrimSuffix(line, "\r"); len(line) > limit {
			lines = append(lines, tooLargeMark)
		} else if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

type pieces struct {
	io.Reader
	size int
}

func (p pieces) Read(b []byte) (int, error) { return p.Reader.Read(b[:min(len(b), p.size)]) }

func FuzzFramerAgreesWithSplit(f *testing.F) {
	f.Add("a\nb\r\n\n\r\nc", uint16(1), uint32(1), uint32(100))
	for _, n := range []uint32{idleSize - 1, idleSize, idleSize + 1, blockSize - 1, blockSize, blockSize + 1, 2 * blockSize, 3*blockSize + 7} {
		for _, limit := range []uint32{n - 1, n, 1 << 19} {
			f.Add("a\n*\r\nb\n*\n*", uint16(0), n, limit)
			f.Add("*\r\n\n*", uint16(999), n, limit)
		}
	}
	f.Fuzz(func(t *testing.T, shape string, piece uint16, run, limit uint32) {
		input := strings.Replace(shape, "*", strings.Repeat("x", int(run%(1<<18))), 4)
		bound := int(limit%(1<<20)) + 1
		src := pieces{iotest.DataErrReader(strings.NewReader(input)), int(piece-1) + 1}
		for _, src := range []io.Reader{src, strings.NewReader(input)} {
			got := readAll(t, &lineReader{src: src, limit: bound})
			if diff := cmp.Diff(splitPlainly(input, bound), got); diff != "" {
				t.Fatalf("lines (-want +got):\n%.2000s", diff)
			}
		}
	})
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	clear(p)
	e.read += len(p)
	return len(p), nil
}

func TestEndlessLineFailsAtTheLimit(t *testing.T) {
	src := &endless{}
	r := lineReader{src: src, limit: 1 << 20}
	if _, err := r.next(); !errors.Is(err, ErrTooLarge) {
		t.Fatalf("error = %v, want ErrTooLarge", err)
	}
	if src.read > r.limit+2*blockSize || r.full != nil {
		t.Errorf("read %d bytes and holds %d blocks, for a limit of %d", src.read, len(r.full), r.limit)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestReaderWaitsOnItsSmallBufferAfterABurst(t *testing.T) {
	var r *lineReader
	waitedOn := 0
	idle := readerFunc(func(p []byte) (int, error) {
		if waitedOn = len(p); r.borrowed != nil || r.full != nil {
			t.Error("an idle reader holds a block")
		}
		return 0, io.EOF
	})
	burst := strings.Repeat("short\n", 50000) + strings.Repeat("x", 1<<20) + "\n"
	r = &lineReader{src: io.MultiReader(strings.NewReader(burst), idle), limit: 2 << 20}
	if got := len(readAll(t, r)); got != 50001 || waitedOn != idleSize {
		t.Errorf("%d lines, then a wait on %d bytes; want 50001 and %d", got, waitedOn, idleSize)
	}
}

func TestCancelledWriteReturnsAndIsNotTorn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peer, w := io.Pipe()
		s := New(nil, w, 1)
		ctx, cancel := context.WithCancel(t.Context())
		errs := make(chan error)
		for _, msg := range []string{"begun", "never begun"} {
			go func() { errs <- s.WriteMessage(ctx, []byte(msg)) }()
			synctest.Wait()
		}
		cancel()
		for range 2 {
			if err := <-errs; !errors.Is(err, context.Canceled) {
				t.Errorf("error = %v, want context.Canceled", err)
			}
		}
		go func() { errs <- errors.Join(s.WriteMessage(t.Context(), []byte("next")), w.Close()) }()
		got, _ := io.ReadAll(peer)
		if diff := cmp.Diff("begun\nnext\n", string(got)); diff != "" || <-errs != nil {
			t.Errorf("the peer read (-want +got):\n%s", diff)
		}
	})
}

func TestMessageWithANewlineIsRefused(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	s := New(r, w, 1<<20)
	if err := s.WriteMessage(t.Context(), []byte("a\nb")); !errors.Is(err, errNewline) || s.TryWriteMessage([]byte("a\nb")) {
		t.Errorf("error = %v, want %v from both writes", err, errNewline)
	}
}

func TestTriedWritesStayWholeWhenThePipeFills(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	s := New(r, w, 1<<20)
	if s.tryWrite == nil {
		t.Skip("this system has no write that does not wait")
	}
	var want [][]byte
	for letter := byte('a'); ; letter++ {
		msg := bytes.Repeat([]byte{letter}, 9999)
		if !s.TryWriteMessage(msg) {
			break
		}
		want = append(want, msg)
	}
	if len(want) == 0 {
		t.Fatal("an empty pipe took nothing")
	}
	written := make(chan error)
	go func() { written <- s.WriteMessage(t.Context(), []byte("last")) }()
	for i, msg := range append(want, []byte("last")) {
		if got, err := s.ReadMessage(); err != nil || !bytes.Equal(got, msg) {
			t.Fatalf("message %d: %.20q (%d bytes), %v; want %.20q", i, got, len(got), err, msg)
		}
	}
	if err := <-written; err != nil {
		t.Error(err)
	}
}

func TestBufferedIsTrueOnlyWhenNoReadFollows(t *testing.T) {
	for input, want := range map[string]bool{
		"first\nsecond\n": true, "first\r\nsecond\r\n": true,
		"first\n": false, "first\nsec": false, "first\n\n": false, "first\n\r\n": false, "first\n\n\nsec": false,
	} {
		src, reads := strings.NewReader(input), 0
		s := New(readerFunc(func(p []byte) (int, error) { reads++; return src.Read(p) }), nil, 1<<20)
		first, _ := s.ReadMessage()
		if got := s.Buffered(); got != want || string(first) != "first" {
			t.Errorf("%q: Buffered is %v and the line %q, want %v", input, got, first, want)
		}
		if second, _ := s.ReadMessage(); want && (reads != 1 || string(first) != "first" || string(second) != "second") {
			t.Errorf("%q: then the lines were %q and %q, after %d reads", input, first, second, reads)
		}
	}
}
