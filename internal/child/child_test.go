package child

import (
	"io"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/teardown"
)

func TestTailKeepsTheEndFromAWholeWord(t *testing.T) {
	var copied strings.Builder
	tl, _ := New(teardown.Command{}, teardown.Options{}, &copied)
	for range 1000 {
		_, _ = tl.Write([]byte("pâté-secret "))
	}
	_, _ = tl.Write([]byte("the end"))
	got := tl.Stderr()
	if len(got) > tailSize || !strings.HasPrefix(got, "pâté-secret ") || !strings.HasSuffix(got, "the end") {
		t.Errorf("tail of %d bytes is %.20q…%q", len(got), got, got[len(got)-10:])
	}
	if copied.Len() != 1000*len("pâté-secret ")+len("the end") {
		t.Errorf("the copy has %d bytes", copied.Len())
	}
}

func TestEachWriterGetsEachByteOnce(t *testing.T) {
	var own, follower strings.Builder
	c, _ := New(teardown.Command{}, teardown.Options{}, &own)
	_, _ = c.Write([]byte("early "))
	c.Follow(Follower{Stderr: []io.Writer{nil, &own, &follower}}, nil)
	_, _ = c.Write([]byte("late"))
	if own.String() != "early late" || follower.String() != "early late" {
		t.Errorf("the starter has %q, and the follower %q", &own, &follower)
	}
}
