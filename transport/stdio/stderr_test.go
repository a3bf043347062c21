package stdio

import (
	"strings"
	"testing"
)

func TestTailKeepsTheEndFromAWholeWord(t *testing.T) {
	var copied strings.Builder
	tl := newStderrTail()
	tl.copyTo = &copied
	for range 1000 {
		_, _ = tl.Write([]byte("pâté-secret "))
	}
	_, _ = tl.Write([]byte("the end"))
	got := tl.String()
	if len(got) > tailSize || !strings.HasPrefix(got, "pâté-secret ") || !strings.HasSuffix(got, "the end") {
		t.Errorf("tail of %d bytes is %.20q…%q", len(got), got, got[len(got)-10:])
	}
	if copied.Len() != 1000*len("pâté-secret ")+len("the end") {
		t.Errorf("the copy has %d bytes", copied.Len())
	}
}
