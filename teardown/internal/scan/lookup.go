package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// Presence is what has become of a process.
type Presence int

const (
	Absent Presence = iota
	Present
	Replaced // another process has the PID
)

// Find looks for the process id, and returns a handle on it if it is present.
func (s *Scanner) Find(id proc.Identity) (Presence, proc.Handle, error) {
	if id.PID == 0 {
		return Absent, nil, nil
	}
	h, err := s.Open(id.PID)
	if errors.Is(err, syscall.ESRCH) {
		return Absent, nil, nil
	}
	if err != nil {
		return Absent, nil, cannotInspect(id.PID, err)
	}
	switch {
	case h.Gone():
		h.Close()
		return Absent, nil, nil
	case !h.Identity().Comparable(id):
		h.Close()
		return Absent, nil, cannotInspect(id.PID, errors.New("its start time is not known"))
	case !h.Identity().Same(id):
		h.Close()
		return Replaced, nil, nil
	}
	return Present, h, nil
}

// LookFor is Find without the handle.
func (s *Scanner) LookFor(id proc.Identity) (Presence, error) {
	p, h, err := s.Find(id)
	if h != nil {
		h.Close()
	}
	return p, err
}

// Lineage returns the PIDs of this process, of its parent and its session's
// leader, and so on upwards. A scan would count this process in the tree of any
// of them.
func (s *Scanner) Lineage() (map[int]bool, error) {
	all := map[int]bool{}
	for next := []int{os.Getpid()}; len(next) > 0; next = next[1:] {
		pid := next[0]
		if pid == 0 || all[pid] {
			continue
		}
		all[pid] = true
		info, err := s.Inspect(pid)
		if err != nil && !errors.Is(err, syscall.ESRCH) && !errors.Is(err, fs.ErrPermission) {
			return nil, cannotInspect(pid, err)
		}
		next = append(next, info.Parent, info.Session)
	}
	return all, nil
}

// AllMarkers returns the sorted PIDs that carry each marker, leaving out our own PID.
func (s *Scanner) AllMarkers(ctx context.Context) (map[proc.Marker][]int, error) {
	all, _, err := s.List()
	if err != nil {
		return nil, fmt.Errorf("cannot list processes: %w", err)
	}
	if len(all) == 0 {
		return nil, errors.New("the list of processes is empty, though this one is running")
	}
	slices.SortFunc(all, func(a, b proc.Entry) int { return cmp.Compare(a.PID, b.PID) })
	marked, self := map[proc.Marker][]int{}, os.Getpid()
	for _, e := range all {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if e.PID == self {
			continue
		}
		markers, err := s.VisibleMarkers(e.PID)
		if err != nil {
			return nil, err
		}
		for _, m := range markers {
			marked[m] = append(marked[m], e.PID)
		}
	}
	return marked, nil
}

// VisibleMarkers finds none on a process that is gone or is another user's.
func (s *Scanner) VisibleMarkers(pid int) ([]proc.Marker, error) {
	markers, err := s.Markers(pid)
	if err != nil && !errors.Is(err, syscall.ESRCH) && !errors.Is(err, fs.ErrPermission) {
		return nil, cannotInspect(pid, err)
	}
	return markers, nil
}

func cannotInspect(pid int, err error) error {
	return fmt.Errorf("cannot inspect process %d: %w", pid, err)
}
