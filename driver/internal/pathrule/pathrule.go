// Package pathrule decides whether the paths that a tool call names are inside
// given directories. The driver's AllowPaths and RejectPaths state the rules.
package pathrule

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/mounts"
	"github.com/acpdrive/acpdrive/driver/internal/workspace"
	"github.com/acpdrive/acpdrive/internal/filechange"
)

// A Session says where a session works. It is zero for a request that has no
// session, and then only absolute paths work.
type Session struct {
	// Dirs are its directories, the working directory first. Those that only a
	// remote agent has are behind [mounts.Prefix].
	Dirs []string
	// Mounts is nil unless the agent is remote. AgentDir is then its path for Dirs[0].
	Mounts   *mounts.Table
	AgentDir string
}

// isRemote reports whether dir is a directory that only the agent has.
func (s Session) isRemote(dir string) bool {
	return s.Mounts != nil && strings.HasPrefix(dir, mounts.Prefix)
}

// Allows reports whether call is about files, and all of them are inside dirs.
func Allows(s Session, dirs []string, call *acp.ToolCall) (bool, error) {
	paths := namedPaths(call)
	if len(paths) == 0 || !mayBeAboutFiles(call) {
		return false, nil
	}
	allowed, err := allowedDirs(s, dirs)
	if err != nil {
		return false, err
	}
	outside := func(place string) bool { return !insideAny(allowed, place) }
	for _, path := range paths {
		if places := meanings(s, path, removes(call)); places == nil || slices.ContainsFunc(places, outside) {
			return false, nil
		}
	}
	return true, nil
}

// Touches reports whether call may read, change or remove anything in dirs.
func Touches(s Session, dirs []string, call *acp.ToolCall) (bool, error) {
	rejected, err := policyDirs(s, dirs)
	if err != nil {
		return false, err
	}
	if s.Mounts != nil {
		for _, dir := range dirs { // a link on the way may lead elsewhere for the agent
			if filepath.IsAbs(dir) {
				rejected = append(rejected, s.Mounts.Followed(dir)...)
			} else {
				rejected = append(rejected, s.Mounts.Meanings(fromAgentDir(s, filepath.ToSlash(dir)), false)...)
			}
		}
	}
	touches := func(place string) bool {
		return slices.ContainsFunc(rejected, func(dir string) bool {
			return mayHold(dir, place) || removes(call) && mayHold(place, dir)
		})
	}
	return slices.ContainsFunc(namedPaths(call), func(path string) bool {
		places := meanings(s, path, true)
		return places == nil || slices.ContainsFunc(places, touches) || touches(spelled(s, path))
	}), nil
}

func namedPaths(call *acp.ToolCall) (paths []string) {
	for _, location := range call.Locations {
		paths = append(paths, location.Path)
	}
	for _, content := range call.Content {
		switch c := content.(type) {
		case *acp.Diff:
			paths = append(paths, c.Path)
		case *acp.UnknownToolCallContent:
			if c.Type == "diff" {
				paths = append(paths, "") // it changes some file, which cannot be placed
			}
		}
	}
	return paths
}

// mayBeAboutFiles is false for kinds and content that this release does not know.
func mayBeAboutFiles(call *acp.ToolCall) bool {
	kinds := []acp.ToolKind{acp.ToolRead, acp.ToolEdit, acp.ToolDelete, acp.ToolMove, acp.ToolSearch, acp.ToolOther, ""}
	return slices.Contains(kinds, call.Kind) && !slices.ContainsFunc(call.Content, func(c acp.ToolCallContent) bool {
		switch c.(type) {
		case *acp.Content, *acp.Diff:
			return false
		}
		return true
	})
}

func removes(call *acp.ToolCall) bool {
	return call.Kind == acp.ToolDelete || call.Kind == acp.ToolMove || slices.ContainsFunc(call.Content, func(c acp.ToolCallContent) bool {
		diff, ok := c.(*acp.Diff)
		return ok && filechange.Read(diff.Meta).ReachesBelow()
	})
}

// policyDirs resolves the dirs of a policy. No dirs mean the session's.
func policyDirs(s Session, dirs []string) (resolved []string, _ error) {
	if len(dirs) == 0 {
		dirs = s.Dirs
	}
	for _, dir := range dirs {
		real, err := workspace.Resolve(fromSession(s, dir))
		if s.isRemote(fromSession(s, dir)) {
			err = mounts.ErrOutside
		}
		if err != nil {
			return nil, &os.PathError{Op: "resolve", Path: dir, Err: err}
		}
		resolved = append(resolved, real)
	}
	return resolved, nil
}

// allowedDirs is policyDirs less those that a link takes out of the session's.
func allowedDirs(s Session, dirs []string) (allowed []string, _ error) {
	ours := Session{Dirs: slices.DeleteFunc(slices.Clone(s.Dirs), s.isRemote)}
	own, err := policyDirs(ours, nil)
	if err != nil || len(dirs) == 0 {
		return own, err
	}
	resolved, err := policyDirs(s, dirs)
	if err != nil {
		return nil, err
	}
	spellings := slices.Concat(ours.Dirs, own)
	for i, real := range resolved {
		if insideAny(own, real) || !insideAny(spellings, filepath.Clean(fromSession(s, dirs[i]))) {
			allowed = append(allowed, real)
		}
	}
	return allowed, nil
}

func fromSession(s Session, path string) string {
	if s.Dirs == nil || filepath.IsAbs(path) || s.isRemote(path) {
		return path
	}
	return s.Dirs[0] + string(filepath.Separator) + path // Join would take ".." before links
}

// fromAgentDir is fromSession for a remote agent's path.
func fromAgentDir(s Session, path string) string {
	if mounts.IsAbs(path) {
		return path
	}
	return s.AgentDir + "/" + path
}

// spelled returns the place that a tool's path would name if there were no links.
func spelled(s Session, path string) string {
	if s.Mounts != nil {
		return s.Mounts.Spelled(fromAgentDir(s, path))
	}
	return filepath.Clean(fromSession(s, path))
}

// meanings returns each place that a tool may take path to mean, or nil if
// there is no telling. Some tools take ".." before links and some after. With
// entry, a path that ends in a link also means the link itself.
func meanings(s Session, path string, entry bool) (places []string) {
	first, _, _ := strings.Cut(filepath.ToSlash(path), "/")
	isAbs := filepath.IsAbs
	if s.Mounts != nil {
		isAbs = mounts.IsAbs
	}
	if !isAbs(path) && (first == "" || first[0] == '~' || strings.HasSuffix(first, ":") || filepath.VolumeName(path) != "") {
		return nil
	}
	if s.Mounts != nil {
		return s.Mounts.Meanings(fromAgentDir(s, path), entry)
	}
	path = fromSession(s, path)
	for _, spelling := range slices.Compact([]string{path, filepath.Clean(path)}) {
		place, err := workspace.Resolve(spelling)
		if err != nil {
			return nil
		}
		places = append(places, place)
		if entry {
			dir, name := filepath.Split(spelling)
			dir, _ = workspace.Resolve(dir) // it worked as part of the whole
			places = append(places, filepath.Join(dir, name))
		}
	}
	return slices.Compact(places)
}

func insideAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		_, inside := workspace.Within(dir, path)
		return inside
	})
}

// mayHold errs towards yes: where file systems usually ignore letter case, a
// file that does not exist yet can be made under any spelling.
func mayHold(dir, path string) bool {
	_, inside := workspace.Within(dir, path)
	if !inside && (runtime.GOOS == "darwin" || runtime.GOOS == "windows") {
		_, inside = workspace.Within(strings.ToLower(dir), strings.ToLower(path))
	}
	return inside
}
