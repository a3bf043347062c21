// Package mounts translates between this machine's paths and those of an agent
// that has a file system of its own, in which some of our folders are mounted.
//
// A link in a mounted folder is read here, but its target means what it means to
// the agent. So an agent's path is walked name by name, and has no place here once
// the walk leaves the mounts.
package mounts

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/driver/internal/workspace"
)

// Prefix marks a path of the agent's where one of ours is expected. With it, the
// path is not absolute on any system.
const Prefix = "remote:"

// ErrOutside says that the agent and this machine do not share a path.
const ErrOutside workspace.Refusal = "outside the folders that are mounted for the agent"

// A Table is a set of mounts. It is not changed once it is in use.
type Table struct{ mounts []mount }

type mount struct {
	given, real string // our folder: as it was spelled, and with its links resolved
	remote      string // clean and absolute
}

// Add notes that the agent sees local, which must be absolute, at remote.
func (t *Table) Add(local, remote string) error {
	if !path.IsAbs(remote) || !isPlain(remote) {
		return errors.New(`the agent's path must be UTF-8, start with "/" and hold no ".."`)
	}
	remote = path.Clean(remote)
	for _, m := range t.mounts {
		if holds(m.remote, remote) || holds(remote, m.remote) {
			return fmt.Errorf("it overlaps the mount at %q", m.remote)
		}
	}
	real, err := workspace.Resolve(local)
	if err == nil {
		_, err = os.Stat(real)
	}
	if err == nil {
		t.mounts = append(t.mounts, mount{local, real, remote})
	}
	return err
}

// Empty reports whether nothing is mounted.
func (t *Table) Empty() bool { return len(t.mounts) == 0 }

func isPlain(remote string) bool {
	return utf8.ValidString(remote) && !strings.Contains(remote, "\x00") && !strings.Contains(remote+"/", "/../")
}

// holds reports whether the agent's path p is dir or below it. Both are clean.
func holds(dir, p string) bool { return dir == "/" || p == dir || strings.HasPrefix(p, dir+"/") }

// IsAbs reports whether an agent's path is absolute, on Unix or on Windows.
func IsAbs(remote string) bool {
	return path.IsAbs(remote) || strings.HasPrefix(remote, `\\`) || len(remote) > 2 && (remote[1:3] == `:\` || remote[1:3] == ":/")
}

// Remote returns the agent's path for an absolute one of ours. Links are followed
// here first, since the agent might not be able to.
func (t *Table) Remote(local string) (string, error) {
	real, err := workspace.Resolve(local)
	if err != nil {
		return "", err
	}
	for _, m := range t.mounts {
		if name, ok := workspace.Within(m.real, real); ok && utf8.ValidString(name) {
			return path.Join(m.remote, filepath.ToSlash(name)), nil
		}
	}
	return "", ErrOutside
}

// Local returns our path for the file that the agent reaches by an absolute path
// of its own. No link is left in it below the mounted folder. A final "/" stays.
func (t *Table) Local(remote string) (string, error) {
	place, err := t.resolve(remote)
	if err != nil {
		return "", err
	}
	m := t.holder(place)
	local := m.under(m.given, place)
	if strings.HasSuffix(remote, "/") && !os.IsPathSeparator(local[len(local)-1]) {
		local += string(filepath.Separator)
	}
	return local, nil
}

// Marked is Local, but returns remote behind [Prefix] if it has no place here.
func (t *Table) Marked(remote string) string {
	if local, err := t.Local(remote); err == nil {
		return filepath.Clean(local)
	}
	return Prefix + remote
}

// holder returns the mount that a clean path of the agent's is spelled in, or nil.
func (t *Table) holder(remote string) *mount {
	for i := range t.mounts {
		if holds(t.mounts[i].remote, remote) {
			return &t.mounts[i]
		}
	}
	return nil
}

// under returns remote, which m holds, with root in the place of m's own path.
func (m *mount) under(root, remote string) string {
	return filepath.Join(root, filepath.FromSlash(remote[len(m.remote):]))
}
