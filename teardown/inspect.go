package teardown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
)

// host is this process, as a receipt names it.
type host struct {
	realm realm
	id    identity
}

// nativeHost remembers an answer but not an error, which may be as passing as
// a full descriptor table.
var nativeHost atomic.Pointer[host]

func thisHost() (host, error) {
	if h := nativeHost.Load(); h != nil {
		return *h, nil
	}
	here, err := readRealm()
	if err != nil {
		return host{}, fmt.Errorf("cannot identify this system: %w", err)
	}
	self, err := native.open(os.Getpid())
	if err != nil {
		return host{}, fmt.Errorf("cannot identify this process: %w", err)
	}
	defer self.close()
	h := host{here, self.identity()}
	nativeHost.Store(&h)
	return h, nil
}

// presence is what has become of a process.
type presence int

const (
	absent presence = iota
	present
	replaced // another process has the PID
)

// find looks for the process id, and returns a handle on it if it is present.
func (s *system) find(id identity) (presence, handle, error) {
	if id.PID == 0 {
		return absent, nil, nil
	}
	h, err := s.open(id.PID)
	if errors.Is(err, syscall.ESRCH) {
		return absent, nil, nil
	}
	if err != nil {
		return absent, nil, cannotInspect(id.PID, err)
	}
	switch {
	case h.gone():
		h.close()
		return absent, nil, nil
	case !h.identity().same(id):
		h.close()
		return replaced, nil, nil
	}
	return present, h, nil
}

// lookFor is find without the handle.
func (s *system) lookFor(id identity) (presence, error) {
	p, h, err := s.find(id)
	if h != nil {
		h.close()
	}
	return p, err
}

// lineage returns this process, its parent and its session's leader, theirs, and
// so on: a scan would take this process to be in the tree of any of them.
func (s *system) lineage() (map[int]bool, error) {
	all := map[int]bool{}
	for next := []int{os.Getpid()}; len(next) > 0; next = next[1:] {
		pid := next[0]
		if pid == 0 || all[pid] {
			continue
		}
		all[pid] = true
		info, err := s.inspect(pid)
		if err != nil && !errors.Is(err, syscall.ESRCH) && !errors.Is(err, fs.ErrPermission) {
			return nil, cannotInspect(pid, err)
		}
		next = append(next, info.parent, info.session)
	}
	return all, nil
}

// allMarkers returns the sorted PIDs that carry each marker, but for our own.
func (s *system) allMarkers(ctx context.Context) (map[marker][]int, error) {
	all, _, err := s.list()
	if err != nil {
		return nil, fmt.Errorf("cannot list processes: %w", err)
	}
	if len(all) == 0 {
		return nil, errors.New("the list of processes is empty, though this one is running")
	}
	slices.SortFunc(all, func(a, b entry) int { return cmp.Compare(a.pid, b.pid) })
	marked, self := map[marker][]int{}, os.Getpid()
	for _, e := range all {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if e.pid == self {
			continue
		}
		markers, err := s.visibleMarkers(e.pid)
		if err != nil {
			return nil, err
		}
		for _, m := range markers {
			marked[m] = append(marked[m], e.pid)
		}
	}
	return marked, nil
}

// visibleMarkers finds none on a process that is gone or is another user's.
func (s *system) visibleMarkers(pid int) ([]marker, error) {
	markers, err := s.markers(pid)
	if err != nil && !errors.Is(err, syscall.ESRCH) && !errors.Is(err, fs.ErrPermission) {
		return nil, cannotInspect(pid, err)
	}
	return markers, nil
}

func cannotInspect(pid int, err error) error {
	return fmt.Errorf("cannot inspect process %d: %w", pid, err)
}
