package redact

import (
	"fmt"
	"strings"
	"testing"
)

func TestClosedScopesAreForgottenInTime(t *testing.T) {
	var store Store
	var open Scope
	store.Add("for-good")
	store.AddTo(&open, "still-open")
	sizes := map[int]int{}
	for n := range 1000 {
		var scope Scope
		token := fmt.Sprintf("token-%04d", n)
		store.AddTo(&scope, token, "for-good", "still-open")
		if _, err := store.Frame(fmt.Appendf(nil, `{"headers":{"api-key":%q}}`, token)); err != nil {
			t.Fatal(err)
		}
		store.Close(&scope, func() string { return "stderr quotes token-0001" })
		sizes[n] = store.Size()
	}
	if sizes[999] != sizes[200] {
		t.Errorf("the store grew from %d to %d bytes", sizes[200], sizes[999])
	}
	got := store.Text("for-good still-open token-0001 token-0999 token-0002")
	if want := "[redacted] [redacted] [redacted] [redacted] token-0002"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachLineOfASecretIsHidden(t *testing.T) {
	var store Store
	store.Add("{\r\n  first-line\r\n  last-line\r\n}", "from-a-file\n")
	for text, want := range map[string]string{"a first-line": "a " + Mark, "last-line b": Mark + " b", "from-a-file": Mark, "{}": "{}"} {
		if got := store.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestWhatFramesTeachIsBounded(t *testing.T) {
	var store Store
	store.Add("for-good")
	token := func(n int) string { return fmt.Sprint("token-", n, strings.Repeat("x", 32<<10)) }
	for n := range 40 {
		if _, err := store.Frame(fmt.Appendf(nil, `{"env":{"A_KEY":%q,"B_KEY":"for-good"}}`, token(n))); err != nil {
			t.Fatal(err)
		}
	}
	if size := store.Size(); size > maxLearnedBytes+2*cost(token(39)) {
		t.Errorf("the store holds %d bytes", size)
	}
	if got, want := store.Text("for-good "+token(30)), Mark+" "+Mark; got != want {
		t.Errorf("got %.40q, want %q", got, want)
	}
}
