package tail

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTailIsTheLongestWholeEndingHoweverItWasWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var all strings.Builder
		for range random.IntN(60) {
			all.WriteRune([]rune("aé€😀")[random.IntN(4)])
		}
		kept := Buffer{Limit: random.IntN(20)}
		for written := 0; written < all.Len(); {
			n := min(1+random.IntN(30), all.Len()-written)
			_, _ = kept.Write([]byte(all.String()[written : written+n]))
			written += n
			whole := strings.ToValidUTF8(all.String()[:written], "")
			want := whole
			for len(want) > kept.Limit || !utf8.ValidString(want) {
				want = want[1:]
			}
			if got, truncated := kept.Text(false); got != want || truncated != (want != whole) {
				t.Fatalf("the last %d bytes of %q = %q, %v; want %q", kept.Limit, all.String()[:written], got, truncated, want)
			}
			if len(kept.data) > 2*(kept.Limit+utf8.UTFMax) {
				t.Fatalf("%d bytes are held for a limit of %d", len(kept.data), kept.Limit)
			}
		}
	}
}

func TestTailShowsAnUnfinishedCharacterOnlyAtTheEnd(t *testing.T) {
	kept := Buffer{Limit: 10}
	_, _ = kept.Write([]byte("a\xf0\x9f"))
	running, _ := kept.Text(false)
	if final, _ := kept.Text(true); running != "a" || final != "a\uFFFD" {
		t.Errorf("text = %q while running and %q at the end", running, final)
	}
}
