//go:build !linux

package proc

// CheckVisibility returns nil: the process list has all of our user's processes.
func CheckVisibility() error { return nil }
