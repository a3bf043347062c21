// Package remotedir keeps a directory that only a remote agent has apart from this
// machine's. It is spelled as the driver's Remote says: "remote:/its/path".
package remotedir

import (
	"path"
	"path/filepath"
	"strings"
)

const prefix = "remote:"

// Of returns the spelling of the agent's directory.
func Of(dir string) string { return prefix + path.Clean(dir) }

// Is reports whether only the agent has dir.
func Is(dir string) bool { return strings.HasPrefix(dir, prefix+"/") }

// From returns the agent's directory dir, which starts from base if it is relative.
// Both are spelled as Of does. The agent follows any "..", since only it sees links.
func From(base, dir string) string {
	switch {
	case dir == "":
		return base
	case Is(dir):
		return dir
	case path.IsAbs(dir):
		return prefix + dir
	}
	return strings.TrimSuffix(base, "/") + "/" + dir
}

// Abs is [filepath.Abs], but leaves the agent's directories as they are.
func Abs(dir string) (string, error) {
	if Is(dir) {
		return dir, nil
	}
	return filepath.Abs(dir)
}
