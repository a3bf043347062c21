//go:build !linux

package driver

// mayBeExiting has no way to tell here, so an exit gets only the short wait.
func mayBeExiting(int) bool { return false }
