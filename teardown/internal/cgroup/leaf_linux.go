package cgroup

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

const leafPrefix = "tree-"

// Leaf is the cgroup of one tree, which may make others below it.
type Leaf struct {
	path string
	dir  *os.File // until Started
}

// NewLeaf makes a Leaf, and sets attr so that the process is born in it.
func (g *Group) NewLeaf(attr *syscall.SysProcAttr) (l *Leaf, err error) {
	if attr.UseCgroupFD {
		return nil, errors.New("SysProcAttr names a cgroup too")
	}
	l = new(Leaf)
	if l.path, err = os.MkdirTemp(g.path, leafPrefix); err != nil {
		return nil, err
	}
	if err = os.Chmod(l.path, 0o755); err == nil {
		l.dir, err = os.Open(l.path)
	}
	if err != nil {
		l.Remove()
		return nil, err
	}
	attr.UseCgroupFD, attr.CgroupFD = true, int(l.dir.Fd())
	return l, nil
}

// Started closes the descriptor that NewLeaf put in attr.
func (l *Leaf) Started() { _ = l.dir.Close() }

func (l *Leaf) pids() (map[int]bool, error) {
	pids := map[int]bool{}
	for _, dir := range folders(l.path) {
		text, err := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		if err != nil && dir == l.path { // the others may be threaded, or just removed
			return nil, err
		}
		for field := range strings.FieldsSeq(string(text)) {
			if pid, _ := strconv.Atoi(field); pid > 0 { // 0 is one in another PID namespace
				pids[pid] = true
			}
		}
	}
	return pids, nil
}

// Members implements proc.Container. It never claims that the Leaf is empty:
// AwaitEmpty does.
func (l *Leaf) Members(known func(pid int) bool) (found []proc.Member, empty bool, err error) {
	pids, err := l.pids()
	var opened []proc.Member
	for pid := range pids {
		if known(pid) {
			continue
		}
		switch h, openErr := kernel.Open(pid); {
		case openErr == nil:
			info, _ := kernel.Inspect(pid)
			opened = append(opened, proc.Member{Handle: h, Name: info.Name})
		case !errors.Is(openErr, unix.ESRCH):
			err = openErr
		}
	}
	if len(opened) == 0 {
		return nil, false, err
	}
	// A PID may have passed to a stranger before it was opened.
	pids, againErr := l.pids()
	for _, m := range opened {
		if pids[m.Identity().PID] && !m.Gone() {
			found = append(found, m)
		} else {
			m.Close()
		}
	}
	return found, false, cmp.Or(err, againErr)
}

var kernel = proc.Native()

// CPU returns the time that all its processes have used, or 0 if it is unknown.
func (l *Leaf) CPU() time.Duration {
	micros, _ := readKey(l.path, "cpu.stat", "usage_usec")
	return time.Duration(micros) * time.Microsecond
}

// Kill has the kernel kill every process of the Leaf, those being forked too.
func (l *Leaf) Kill() error { return write(l.path, "cgroup.kill", "1") }

// AwaitEmpty waits up to limit until no process is left.
func (l *Leaf) AwaitEmpty(limit time.Duration) (empty bool, err error) {
	deadline := time.Now().Add(limit)
	for pause := proc.FirstPoll; ; pause = min(2*pause, proc.LastPoll) {
		populated, err := readKey(l.path, "cgroup.events", "populated")
		if err != nil || populated == 0 || !time.Now().Before(deadline) {
			return err == nil && populated == 0, err
		}
		time.Sleep(pause)
	}
}

// Remove removes the Leaf if it is empty, and its Group if it was the last.
func (l *Leaf) Remove() {
	removeAll(l.path)
	_ = unix.Rmdir(filepath.Dir(l.path))
}
