package plain

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Line returns text as one line, with each character that would act on a
// terminal or reorder the line spelled as in a Go string. Unlike [Strip] it
// hides nothing, so it suits what a person must judge, such as a command.
func Line(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// JSON returns valid JSON as one line with the same value. Encoders leave DEL
// and the C1 controls bare, and terminals obey those.
func JSON(data []byte) string {
	var b strings.Builder
	b.Grow(len(data))
	for _, r := range string(data) {
		switch {
		case r < ' ': // space between tokens
		case unicode.IsControl(r), r == '\u2028', r == '\u2029':
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}
