package confine

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// sharedByWorktrees are the parts of a repository that a commit writes. Its
// hooks, config, info and the other worktrees' folders are not among them.
var sharedByWorktrees = []string{"objects", "refs", "logs", "reftable", "lfs", "rr-cache"}

// addRepository adds what git needs outside dir, if dir is a linked worktree.
func (f *Folders) addRepository(dir string, rules Rules) {
	dotGit := filepath.Join(dir, ".git")
	if info, err := os.Lstat(dotGit); err != nil || info.IsDir() {
		return
	}
	writable := rules.Writes && slices.Contains(f.Writable, dir)
	own, err := readPointer(dotGit, "gitdir: ")
	if err == nil {
		own, err = filepath.EvalSymlinks(own)
	}
	repository := filepath.Dir(filepath.Dir(own))
	if err == nil {
		if holder(f.Writable, repository) != "" {
			return // open already, as a submodule's is when its parent is writable
		}
		err = confirm(dir, own, repository)
	}
	if err != nil {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%q grants nothing, so git may fail there: %v", dotGit, withoutPath(err)))
		return
	}
	if rules.Reads && !slices.Contains(f.Readable, repository) {
		f.Readable = append(f.Readable, repository)
	}
	if !writable {
		return
	}
	makeLogs(repository)
	f.Writable = append(f.Writable, own)
	for _, name := range sharedByWorktrees {
		path := filepath.Join(repository, name)
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			f.Writable = append(f.Writable, path)
		} else if err == nil {
			f.Warnings = append(f.Warnings, fmt.Sprintf("%q is not a plain folder and stays closed, so git may fail in %q", path, dir))
		}
	}
}

// confirm checks that own is the folder in which repository keeps the worktree
// dir. The tree can rewrite both dir's .git file and the files in own, so the
// repository is taken from where own lies, and not from its commondir file.
func confirm(dir, own, repository string) error {
	isRepository := !slices.ContainsFunc([]string{"HEAD", "objects", "refs"}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(repository, name))
		return err != nil
	})
	if !isRepository || filepath.Base(filepath.Dir(own)) != "worktrees" || within(dir, own) {
		return fmt.Errorf("%q is not a repository's folder for a linked worktree", own)
	}
	back, err := readPointer(filepath.Join(own, "gitdir"), "")
	if err != nil {
		return fmt.Errorf("the repository %q does not confirm it: %w", repository, withoutPath(err))
	}
	if worktree, _ := filepath.EvalSymlinks(filepath.Dir(back)); worktree != dir {
		return fmt.Errorf("the repository %q has that worktree at %q", repository, filepath.Dir(back))
	}
	return nil
}

// readPointer reads one of git's files that hold a path after a prefix.
func readPointer(file, prefix string) (string, error) {
	const maxBytes = 8 << 10
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not hold up the start
	if err != nil {
		return "", err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("not a regular file")
	}
	text, err := io.ReadAll(io.LimitReader(f, maxBytes))
	if err != nil {
		return "", err
	}
	path, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if !ok || path == "" || len(text) == maxBytes {
		return "", errors.New("it names no folder")
	}
	return relativeTo(filepath.Dir(file), path), nil
}

// makeLogs makes the folder for reflogs, which a bare repository lacks until the
// first commit in one of its worktrees. If it cannot, git says so at that commit.
func makeLogs(repository string) {
	logs := filepath.Join(repository, "logs")
	refs, err := os.Stat(filepath.Join(repository, "refs"))
	if err == nil && os.Mkdir(logs, 0o700) == nil {
		owner, group := ownerOf(refs)
		_ = os.Lchown(logs, owner, group)
		_ = os.Chmod(logs, refs.Mode()&(fs.ModePerm|fs.ModeSetgid))
	}
}
