//go:build !unix

package acptemporal

// checkPrivate has nothing to check: on Windows each user has a temporary folder.
func checkPrivate(string) error { return nil }

// exists is false, since on Windows a worker's death ends its agents.
func exists(int) bool { return false }
