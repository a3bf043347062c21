package jsonscan

import (
	"math/bits"
	"slices"
	"unicode/utf8"
)

var escapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString appends s to dst as a JSON string. Invalid UTF-8 becomes
// U+FFFD. U+2028 and U+2029 are escaped, because some line readers split at
// them; HTML is not.
func AppendString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	// The spare sixteenth holds the escapes of ordinary source code.
	dst = append(slices.Grow(dst, len(s)+len(s)/16+8), '"')
	start := 0
	for i := 0; i < len(s); {
		for len(s)-i > 8 {
			w := word(s[i : i+8])
			if m := stops(w) | w&highs; m != 0 {
				i += bits.TrailingZeros64(m) / 8
				break
			}
			i += 8
		}
		r, size := rune(s[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(s[i:])
			if size > 1 && r != '\u2028' && r != '\u2029' {
				i += size
				continue
			}
		} else if isPlain(s[i]) {
			i++
			continue
		}
		dst = append(dst, s[start:i]...)
		if r < utf8.RuneSelf && escapes[r] != 0 {
			dst = append(dst, '\\', escapes[r])
		} else {
			dst = append(dst, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		}
		i += size
		start = i
	}
	return append(append(dst, s[start:]...), '"')
}

// word is binary.LittleEndian.Uint64 for a string; it compiles to one load.
func word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
