package plain_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/internal/plain"
)

func Example() {
	fmt.Println(plain.Strip("\x1b[31mred\x1b[0m"))
	fmt.Println(plain.Line("ls\x1b[8m; rm x\u202e\n"))
	fmt.Println(plain.JSON([]byte("[\r\n\"\u009b\"]")))
	// Output:
	// red
	// ls\x1b[8m; rm x\u202e\n
	// ["\u009b"]
}

func TestFilterRemovesWholeSequencesHoweverTheyAreSplit(t *testing.T) {
	for text, want := range map[string]string{
		"a\tb\r\né 👩‍💻":                    "a\tb\né 👩‍💻",
		"a\x1b[1;31mb\x1b[?25lc":           "abc",
		"a\x1b]0;title\ab\x1b]8;;u\x1b\\c": "abc",
		"a\u009b2Jb\u009dtitle\u009cc":     "abc",
		"a\x1bPq\x1b\\b\x1b(Bc\x1bcd":      "abcd",
		"a\x1b]never ended\nb":             "a\nb",
		"a\x1b\x1b[0m[2J\x00\x7f\x08":      "a[2J",
	} {
		for cut := range text {
			var f plain.Filter
			if got := f.Next(text[:cut]) + f.Next(text[cut:]); got != want {
				t.Errorf("%q cut at %d gives %q, want %q", text, cut, got, want)
			}
		}
	}
}

func FuzzNoControlGetsThrough(f *testing.F) {
	f.Add("\x1b[", "2J\x9b\xc2")
	f.Add("\xc2", "\x9b\u009b\x7f\u2028")
	f.Fuzz(func(t *testing.T, a, b string) {
		var filter plain.Filter
		quoted, _ := json.Marshal(a + b)
		for _, out := range []string{filter.Next(a) + filter.Next(b), plain.Line(a + b), plain.JSON(quoted)} {
			if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
				t.Errorf("got %q", out)
			}
		}
		var back string
		if err := json.Unmarshal([]byte(plain.JSON(quoted)), &back); err != nil || back != string([]rune(a+b)) {
			t.Errorf("JSON changed %s into %q, %v", quoted, back, err)
		}
	})
}
