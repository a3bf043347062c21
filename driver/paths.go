package driver

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/workspace"
)

// AllowPaths allows a tool call that names at least one path, in its locations
// and diffs, if every path that it names is inside dirs. It has no opinion on
// other calls, nor on those that execute, fetch or switch modes: where such a
// call takes place says nothing of what it does. Nor has it one on a call with
// content other than blocks and diffs, which may name more paths.
//
// Relative dirs start from the session's directory, and no dirs mean all the
// session's. Links are resolved, also on the way to a file that does not exist.
// A dir that is spelled inside the session's directories, but that a link leads
// out of them, allows nothing: a checkout can bring such a link.
func AllowPaths(dirs ...string) Policy {
	dirs = slices.Clone(dirs)
	return func(_ context.Context, r PermissionRequest) (Decision, error) {
		paths := namedPaths(&r.ToolCall)
		if len(paths) == 0 || !mayBeAboutFiles(&r.ToolCall) {
			return Decision{}, nil
		}
		allowed, err := allowedDirs(r.Session, dirs)
		if err != nil {
			return Decision{}, err
		}
		outside := func(place string) bool { return !insideAny(allowed, place) }
		for _, path := range paths {
			if places := readings(r.Session, path, removes(&r.ToolCall)); places == nil || slices.ContainsFunc(places, outside) {
				return Decision{}, nil
			}
		}
		return Allow(), nil
	}
}

// RejectPaths refuses a tool call of any kind that names a path inside dirs,
// deletes or moves a directory above one, or names a path that cannot be placed,
// such as "~/x" or that of a diff in an unknown form. It has no opinion on
// others, so put it first in a [FirstOf]. The dirs are as for [AllowPaths], but
// count wherever they lead, and may be files.
func RejectPaths(dirs ...string) Policy {
	dirs = slices.Clone(dirs)
	return func(_ context.Context, r PermissionRequest) (Decision, error) {
		rejected, err := policyDirs(r.Session, dirs)
		if err != nil {
			return Decision{}, err
		}
		touches := func(place string) bool {
			return slices.ContainsFunc(rejected, func(dir string) bool {
				return mayHold(dir, place) || removes(&r.ToolCall) && mayHold(place, dir)
			})
		}
		for _, path := range namedPaths(&r.ToolCall) {
			places := readings(r.Session, path, true)
			if places == nil || slices.ContainsFunc(places, touches) || touches(filepath.Clean(fromSession(r.Session, path))) {
				return Reject(), nil
			}
		}
		return Decision{}, nil
	}
}

func namedPaths(call *ToolCall) (paths []string) {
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

// mayBeAboutFiles is false of kinds and content that the protocol gains later, too.
func mayBeAboutFiles(call *ToolCall) bool {
	kinds := []acp.ToolKind{acp.ToolRead, acp.ToolEdit, acp.ToolDelete, acp.ToolMove, acp.ToolSearch, acp.ToolOther, ""}
	return slices.Contains(kinds, call.Kind) && !slices.ContainsFunc(call.Content, func(c acp.ToolCallContent) bool {
		switch c.(type) {
		case *acp.Content, *acp.Diff:
			return false
		}
		return true
	})
}

func removes(call *ToolCall) bool { return call.Kind == acp.ToolDelete || call.Kind == acp.ToolMove }

// policyDirs resolves the dirs of a policy. A request that a test has made may
// have no session, and then only absolute ones work.
func policyDirs(s *Session, dirs []string) (resolved []string, _ error) {
	if len(dirs) == 0 && s != nil {
		dirs = s.cfg.dirs()
	}
	for _, dir := range dirs {
		real, err := workspace.Resolve(fromSession(s, dir))
		if err != nil {
			return nil, &os.PathError{Op: "resolve", Path: dir, Err: err}
		}
		resolved = append(resolved, real)
	}
	return resolved, nil
}

// allowedDirs is policyDirs less those that a link takes out of the session's.
func allowedDirs(s *Session, dirs []string) (allowed []string, _ error) {
	resolved, err := policyDirs(s, dirs)
	if err != nil || s == nil || len(dirs) == 0 {
		return resolved, err
	}
	own, err := policyDirs(s, nil)
	if err != nil {
		return nil, err
	}
	spellings := append(s.cfg.dirs(), own...)
	for i, real := range resolved {
		if insideAny(own, real) || !insideAny(spellings, filepath.Clean(fromSession(s, dirs[i]))) {
			allowed = append(allowed, real)
		}
	}
	return allowed, nil
}

func fromSession(s *Session, path string) string {
	if s == nil || filepath.IsAbs(path) {
		return path
	}
	return s.cfg.Dir + string(filepath.Separator) + path // Join would take ".." before links
}

// readings returns each place that a tool may take path to mean, or nil if
// there is no telling. Some tools take ".." before links and some after. With
// entry, a path that ends in a link also means the link itself.
func readings(s *Session, path string, entry bool) (places []string) {
	first, _, _ := strings.Cut(filepath.ToSlash(path), "/")
	if !filepath.IsAbs(path) && (first == "" || first[0] == '~' || strings.HasSuffix(first, ":") || filepath.VolumeName(path) != "") {
		return nil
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
