//go:build !linux

package nstest

import "testing"

// Isolate skips the test: only Linux has PID namespaces.
func Isolate(t *testing.T) bool {
	t.Skip("only Linux has PID namespaces")
	return false
}
