package mounts

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/driver/internal/workspace"
)

// resolve follows the links and ".." in a path as the agent's kernel would. The
// result is the agent's path too, and a mount holds it.
func (t *Table) resolve(rest string) (string, error) {
	switch {
	case !path.IsAbs(rest):
		return "", workspace.ErrRelative
	case len(rest) > workspace.MaxPath:
		return "", workspace.ErrTooLong
	}
	at := "/"
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := path.Join(at, name)
		m := t.holder(next)
		switch {
		case name == ".." && (m == nil || t.holder(at) == nil):
			return "", ErrOutside // the way to a mount may have links, which we cannot see
		case m == nil || next == m.remote || name == "" || name == "." || name == "..":
			at = next
			continue
		case !isName(name):
			return "", ErrOutside
		}
		target, err := workspace.ReadLink(m.under(m.real, next))
		if err != nil {
			return "", err
		}
		if target == "" {
			at = next
			continue
		}
		if links++; links > workspace.MaxLinks {
			return "", workspace.ErrLoop
		}
		if target = filepath.ToSlash(target); path.IsAbs(target) {
			at = "/"
		}
		rest = target + "/" + rest
	}
	if t.holder(at) == nil {
		return "", ErrOutside
	}
	return at, nil
}

// isName is false for what Windows would read as more than a name: "..\x", "C:", "NUL".
func isName(name string) bool {
	return filepath.IsLocal(name) && !strings.ContainsRune(name, os.PathSeparator)
}

// Meanings returns each place here that the agent's tool may take an absolute path
// to mean, or nil if one of them is not here. Some tools take ".." before links and
// some after. With entry, a path that ends in a link also means the link itself.
func (t *Table) Meanings(remote string, entry bool) (places []string) {
	for _, spelling := range []string{remote, path.Clean(remote)} {
		place, err := t.resolve(spelling)
		if err != nil {
			return nil
		}
		places = append(places, t.Spelled(place))
		dir, name := path.Split(spelling)
		if dir, err := t.resolve(dir); entry && err == nil { // if it fails, name is a mount
			places = append(places, t.Spelled(path.Join(dir, name)))
		}
	}
	return slices.Compact(places)
}

// Spelled returns the place here that an absolute path would have if there were no
// link in any mount, or "".
func (t *Table) Spelled(remote string) string {
	remote = path.Clean(remote)
	if m := t.holder(remote); m != nil {
		return m.under(m.real, remote)
	}
	return ""
}

// Followed returns the places here that an absolute path of ours leads to when the
// agent follows the links in it.
func (t *Table) Followed(local string) (places []string) {
	for _, m := range t.mounts {
		for _, root := range []string{m.given, m.real} {
			if name, ok := workspace.Within(root, filepath.Clean(local)); ok {
				places = append(places, t.Meanings(path.Join(m.remote, filepath.ToSlash(name)), false)...)
			}
		}
	}
	return places
}
