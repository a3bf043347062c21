package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

const groupPrefix = "acpdrive-"

// Group is a cgroup with limits. Its methods are safe for concurrent use.
type Group struct {
	path string
	lock *os.File // an flock, which says that the Group's owner lives
}

// Create makes a Group in parent. memory is in bytes, and tasks counts threads.
// Zero means no limit.
func Create(parent string, memory int64, tasks int) (*Group, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(parent, &fs); err != nil {
		return nil, err
	}
	if fs.Type != unix.CGROUP2_SUPER_MAGIC {
		return nil, fmt.Errorf("not a cgroup v2 folder: %w", errors.ErrUnsupported)
	}
	g, err := makeGroup(parent)
	if err != nil {
		return nil, fmt.Errorf("make a cgroup in it: %w", proc.Cause(err))
	}
	if err := g.limit(memory, tasks); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// tidied holds the parents that this process has cleared of abandoned groups.
var tidied sync.Map

// makeGroup holds the parent's lock, so that no other process takes the new
// folder for an abandoned one before it is locked.
func makeGroup(parent string) (*Group, error) {
	parentLock, err := lock(parent, 0)
	if err != nil {
		return nil, err
	}
	defer parentLock.Close()
	if _, done := tidied.LoadOrStore(parent, true); !done {
		removeAbandoned(parent)
	}
	g := new(Group)
	if g.path, err = os.MkdirTemp(parent, groupPrefix); err != nil {
		return nil, err
	}
	// Runtimes read their own cgroup's limits, and the tree may be another user's.
	if err = os.Chmod(g.path, 0o755); err == nil {
		g.lock, err = lock(g.path, unix.LOCK_NB)
	}
	if err != nil {
		_ = unix.Rmdir(g.path)
		return nil, err
	}
	return g, nil
}

func lock(dir string, flags int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(f.Fd()), unix.LOCK_EX|flags)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// removeAbandoned removes the groups of hosts that died. The kernel refuses to
// remove one that has a process.
func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, e := range entries {
		number, ours := strings.CutPrefix(e.Name(), groupPrefix)
		if _, err := strconv.ParseUint(number, 10, 32); !ours || err != nil {
			continue
		}
		path := filepath.Join(parent, e.Name())
		if f, err := lock(path, unix.LOCK_NB); err == nil {
			leaves, _ := os.ReadDir(path)
			for _, leaf := range leaves {
				if strings.HasPrefix(leaf.Name(), leafPrefix) {
					removeAll(filepath.Join(path, leaf.Name()))
				}
			}
			_ = unix.Rmdir(path)
			f.Close()
		}
	}
}

// removeAll removes the empty cgroups at and below path.
func removeAll(path string) {
	for _, dir := range slices.Backward(folders(path)) {
		_ = unix.Rmdir(dir)
	}
}

// folders returns path and the cgroups below it, parents first.
func folders(path string) []string {
	all := []string{path}
	entries, _ := os.ReadDir(path)
	for _, e := range entries {
		if e.IsDir() {
			all = append(all, folders(filepath.Join(path, e.Name()))...)
		}
	}
	return all
}

func (g *Group) limit(memory int64, tasks int) error {
	if _, err := os.Stat(filepath.Join(g.path, "cgroup.kill")); err != nil {
		return fmt.Errorf("it has no cgroup.kill, which came with Linux 5.14: %w", errors.ErrUnsupported)
	}
	if memory > 0 {
		if err := g.set("memory", memory); err != nil {
			return err
		}
		// Otherwise the tree would fill the swap before anything is killed.
		if err := write(g.path, "memory.swap.max", "0"); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	if tasks > 0 {
		const pidMaxLimit = 4 << 20 // the most that pids.max takes
		return g.set("pids", int64(min(tasks, pidMaxLimit)))
	}
	return nil
}

// set gives the group a controller, and sets its limit.
func (g *Group) set(controller string, limit int64) error {
	if _, err := os.Stat(filepath.Join(g.path, controller+".max")); err != nil {
		switch err := write(filepath.Dir(g.path), "cgroup.subtree_control", "+"+controller); {
		case errors.Is(err, unix.ENOENT):
			return fmt.Errorf("it has not been given the %s controller: %w", controller, errors.ErrUnsupported)
		case errors.Is(err, unix.EBUSY):
			return fmt.Errorf("it has processes of its own, so it cannot pass on the %s controller: %w", controller, unix.EBUSY)
		case err != nil:
			return err
		}
	}
	return write(g.path, controller+".max", strconv.FormatInt(limit, 10))
}

// Events returns how many processes the kernel has killed for lack of memory,
// and how many processes and threads it has refused to start.
func (g *Group) Events() (oomKills, refusedForks int64) {
	oomKills, _ = readKey(g.path, "memory.events", "oom_kill") // absent without that limit
	refusedForks, _ = readKey(g.path, "pids.events", "max")
	return oomKills, refusedForks
}

// Close removes the Group. If it still has a Leaf, the last Leaf's Remove does.
func (g *Group) Close() {
	_ = unix.Rmdir(g.path)
	g.lock.Close()
}

func write(dir, name, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(value)
	return err
}

// readKey reads a file whose lines are "KEY NUMBER".
func readKey(dir, name, key string) (int64, error) {
	path := filepath.Join(dir, name)
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, key+" "); ok {
			return strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		}
	}
	return 0, fmt.Errorf("%s has no %s", path, key)
}
