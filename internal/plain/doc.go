// Package plain makes untrusted text safe to write to a terminal. What it
// returns is valid UTF-8 with no control character but newline and tab.
package plain
