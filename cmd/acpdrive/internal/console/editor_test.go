package console

import (
	"bufio"
	"strings"
	"testing"
)

func TestEditorTurnsKeysIntoText(t *testing.T) {
	long := strings.Repeat("x", 10000)
	for keys, want := range map[string]string{
		"é世\x7f!":                         "é!",
		"ac\x1b[Db\x1b[C\x1b[Cd":          "abcd",
		"bc\x01a\x05d":                    "abcd",
		"abc\x1bOH\x1b[3~\x04":            "c",
		"one two  \x17\x17\x17three":      "three",
		"one two\x17":                     "one ",
		"abcd\x02\x02\x0b":                "ab",
		"abcd\x02\x02\x15":                "cd",
		"\x7f\x1b[1;5D\x1b[15~a":          "a",
		"a\x1b\rb":                        "a\nb",
		"\x1b[200~a\r\nb\x15\tc\x1b[201~": "a\nb\tc",
		"\x1b[A\x1b[A\x1b[A":              "older",
		"draft\x1b[A\x1b[B\x1b[B":         "draft",
		"ab\x1b\rcde\x1b[A!":              "ab!\ncde",
		"abc\x1b\rd\x1b[A!\x1b[B?":        "a!bc\nd?",
		"a\x1b\rb\x1b[A\x1b[A":            "newer",
		long:                              long,
	} {
		e, in := editor{history: []string{"older", "newer"}}, bufio.NewReader(strings.NewReader(keys+"\r"))
		for entered := false; !entered; {
			k, err := readKey(in)
			if err != nil {
				t.Fatalf("%q: %v", keys, err)
			}
			entered = e.press(k)
		}
		if got := string(e.text); got != want {
			t.Errorf("%q gives %q, want %q", keys, got, want)
		}
	}
}
