package redact_test

import (
	"math/rand/v2"
	"testing"

	"github.com/acpdrive/acpdrive/internal/redact"
)

// The secrets begin with, end with and contain each other.
func TestTextInPiecesIsRedactedAsIfWhole(t *testing.T) {
	var s redact.Store
	s.Add("abab", "ababba", "bba", "aaaaa")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var whole, got, held string
		for range 6 {
			piece := make([]byte, random.IntN(5))
			for i := range piece {
				piece[i] = "aabb "[random.IntN(5)]
			}
			var shown string
			shown, held = s.Piece(held + string(piece))
			if whole, got = whole+string(piece), got+shown; len(held) >= len("ababba") {
				t.Fatalf("%q of %q is held back", held, whole)
			}
		}
		if got += s.Known(held); got != s.Known(whole) {
			t.Fatalf("%q in pieces is %q, want %q", whole, got, s.Known(whole))
		}
	}
}
