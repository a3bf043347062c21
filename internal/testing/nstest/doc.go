// Package nstest runs a test again in a private PID namespace, where it can
// choose the next PID and where no stray signal can reach anything else. When
// the test ends, the kernel kills all that it left there.
//
// It needs Linux, and root or user namespaces. Elsewhere the test is skipped
// with the reason, or fails if Linux refused and CI is "true".
package nstest
