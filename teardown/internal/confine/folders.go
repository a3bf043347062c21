package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Folders are the places that a tree may use. The paths are absolute and have
// no links. None lies in a writable one, so the tree cannot put a link in the
// place of one.
type Folders struct {
	Writable, Readable []string
	// Warnings name each .git file that granted nothing, and each folder whose
	// surroundings cannot be closed.
	Warnings []string
}

// Resolve finds the folders that r names, and adds those of git's that a commit
// in one of them needs.
func Resolve(r Request) (f Folders, err error) {
	if f.Writable, err = resolveAll("writable", r.Writable); err != nil {
		return f, err
	}
	if f.Readable, err = resolveAll("readable", r.Readable); err != nil {
		return f, err
	}
	if !r.Resolved {
		for _, dir := range slices.Concat(f.Writable, f.Readable) {
			f.addRepository(dir, r.Rules)
		}
	}
	f.Writable = outermost(f.Writable)
	f.Readable = slices.DeleteFunc(f.Readable, func(path string) bool { return holder(f.Writable, path) != "" })
	if !r.Writes {
		return f, nil
	}
	for _, path := range slices.Concat(r.Writable, r.Readable) {
		if err := f.checkLinks(path); err != nil {
			return f, err
		}
	}
	shm := followLink(sharedMemory)
	for _, path := range r.Protected {
		if err := checkProtected(path, slices.Concat(f.Writable, []string{shm})); err != nil {
			return f, err
		}
	}
	temp, _ := resolveAll("temporary", []string{os.TempDir()}) // TempPath reports a failure
	for _, path := range slices.Concat(f.Writable, f.Readable, temp) {
		if within(shm, path) {
			f.Warnings = append(f.Warnings, fmt.Sprintf("%q lies in %s, where every plain file stays writable for the sake of POSIX semaphores", path, sharedMemory))
		}
	}
	return f, nil
}

func resolveAll(kind string, paths []string) ([]string, error) {
	var all []string
	for _, path := range paths {
		real, err := abs(path)
		if err == nil {
			real, err = filepath.EvalSymlinks(real)
		}
		if err != nil {
			return nil, fmt.Errorf("%s folder %q: %w", kind, path, withoutPath(err))
		}
		if !slices.Contains(all, real) {
			all = append(all, real)
		}
	}
	return all, nil
}

// abs is filepath.Abs, but takes ".." as the kernel does: after a link, it leads to
// the parent of the link's target. Links after the last ".." are left in.
func abs(path string) (string, error) {
	names := strings.Split(path, separator)
	for i, name := range slices.Backward(names) {
		if name != ".." || runtime.GOOS == "windows" {
			continue
		}
		dir := strings.Join(names[:i+1], separator)
		if !filepath.IsAbs(dir) {
			here, err := os.Getwd()
			if err != nil {
				return "", err
			}
			dir = here + separator + dir
		}
		dir, err := filepath.EvalSymlinks(dir)
		return filepath.Join(dir, filepath.Join(names[i+1:]...)), err
	}
	return filepath.Abs(path)
}

// checkLinks refuses a path that leaves a writable folder through a link. A tree
// that ran there before could have made the link, to be granted where it leads.
func (f Folders) checkLinks(path string) error {
	steps, err := route(path)
	if err != nil {
		return err
	}
	for i, step := range steps[:len(steps)-1] {
		if dir := holder(f.Writable, step); dir != "" && !within(dir, steps[i+1]) {
			return fmt.Errorf("%q leads out of the writable folder %q by a link, which a confined process can change: name %q itself if you mean it", path, dir, steps[len(steps)-1])
		}
	}
	return nil
}

// checkProtected refuses folders from which the tree could change path, what is
// in it, or where it leads.
func checkProtected(path string, writable []string) error {
	steps, err := route(path)
	if err != nil {
		return err
	}
	for _, dir := range writable {
		if within(steps[len(steps)-1], dir) || slices.ContainsFunc(steps, func(step string) bool { return within(dir, step) }) {
			return fmt.Errorf("the writable folder %q would let the process change %q, which must stay closed to it: name a narrower folder, or keep that one elsewhere", dir, path)
		}
	}
	return nil
}

// route returns where each beginning of path leads, from the root to the whole
// of it. The path need not exist.
func route(path string) ([]string, error) {
	path, err := abs(path)
	if err != nil {
		return nil, err
	}
	root := filepath.VolumeName(path) + separator
	steps := []string{root}
	for name := range strings.SplitSeq(path[len(root):], separator) {
		steps = append(steps, followLink(filepath.Join(steps[len(steps)-1], name)))
	}
	return steps, nil
}

// resolveExisting resolves the links in as much of an absolute path as exists.
func resolveExisting(path string) string {
	steps, _ := route(filepath.Clean(path)) // which cannot fail on such a path
	return steps[len(steps)-1]
}

// followLink resolves a path of which only the last element can be a link.
func followLink(path string) string {
	target, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return relativeTo(filepath.Dir(path), target) // it dangles
}

func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

const separator = string(filepath.Separator)

// within reports whether path is dir or lies below it. Both are clean.
func within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, separator)+separator)
}

// holder returns the first of dirs that path is within, or "".
func holder(dirs []string, path string) string {
	if i := slices.IndexFunc(dirs, func(dir string) bool { return within(dir, path) }); i >= 0 {
		return dirs[i]
	}
	return ""
}

// outermost drops each path that an earlier one equals or another one holds.
func outermost(paths []string) []string {
	var kept []string
	for _, path := range paths {
		if holder(kept, path) == "" {
			kept = append(slices.DeleteFunc(kept, func(inner string) bool { return within(path, inner) }), path)
		}
	}
	return kept
}

func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
