package tail

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestAStackTraceDoesNotPushOutItsError(t *testing.T) {
	const frames = 2000
	earlier := strings.Repeat("an earlier line of the log\n", 500)
	for cause, trace := range map[string]string{
		"Error: no settings": "Error: no settings\n" + strings.Repeat("    at async load (file:///lib/settings.js:41:7)\r\n", frames) + "\nNode.js v22\n",
		"Error: minified":    "Error: minified\n" + strings.Repeat("    at "+strings.Repeat("x", 900)+"\n", 10),
		"panic: nil map": "panic: nil map\n\n" +
			strings.Repeat("goroutine 1 [running]:\nmain.(*T).f(0x1, {0x2})\n\t/src/main.go:7 +0x1d\ncreated by main.g in goroutine 1\n\t/src/main.go:9\n\n", frames),
		"IOException: top (first)": "IOException: top (first)\n" + strings.Repeat("\tat a.B.c(B.java:1)\n", frames) +
			"Caused by: Error: bottom\n" + strings.Repeat("\tat a.B.d(B.java:2)\n", frames),
		"KeyError: 'x'": "Traceback (most recent call last):\n" + strings.Repeat("  File \"a.py\", line 1, in f\n    f()\n", frames) + "KeyError: 'x'\n",
	} {
		for _, piece := range []int{7, 1 << 10, 1 << 20} {
			log := Log{Limit: 4 << 10}
			for p := range slices.Chunk([]byte(earlier+trace), piece) {
				_, _ = log.Write(p)
			}
			if got, _ := Shorten(log.String(), 1000); !strings.Contains(got, cause+"\n") {
				t.Errorf("in pieces of %d bytes, %q is not in:\n%s", piece, cause, got)
			}
		}
	}
}

func TestALogStaysWithinItsLimitAndKeepsWhatFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.SampledFrom([]string{"\n", " at f\n", "word ", "é€", "\xff", "main.f()\n"})).Draw(t, "pieces")
		log := Log{Limit: rapid.IntRange(8, 200).Draw(t, "limit")}
		for _, piece := range pieces {
			_, _ = log.Write([]byte(piece))
		}
		got, all := log.String(), strings.ToValidUTF8(strings.Join(pieces, ""), "\uFFFD")
		fits := len(all) <= log.Limit && len(strings.Join(pieces, "")) <= log.Limit
		if len(got) > log.Limit || !utf8.ValidString(got) || fits && got != all {
			t.Fatalf("kept %q of %q", got, all)
		}
	})
}
