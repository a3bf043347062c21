package meter

import (
	"cmp"
	"errors"
	"slices"
	"syscall"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// Selection is some processes of a tree with their descendants, those that are
// born later included. It is a proc.Container.
type Selection struct{ tree *Tree }

// Select chooses those of ids that are members of t or of a guest. It returns
// the others, which it ignores. The Selection must be closed.
func (t *Tree) Select(ids []proc.Identity) (s *Selection, others []proc.Identity, err error) {
	if err := t.sampler.sampleNow(t); err != nil {
		return nil, nil, err
	}
	s = &Selection{t}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range ids {
		if m := t.lookUp(id); m == nil || m.id == t.Leader {
			others = append(others, id)
		} else {
			m.chosen = append(m.chosen, s)
		}
	}
	for _, tree := range t.family() {
		for _, m := range tree.members {
			if m.origin != nil && slices.Contains(m.origin.chosen, s) {
				m.chosen = append(m.chosen, s)
			}
		}
	}
	return s, others, nil
}

// Members implements proc.Container.
func (s *Selection) Members(known func(pid int) bool) (found []proc.Member, empty bool, err error) {
	t := s.tree
	err = t.sampler.sampleNow(t)
	var chosen []Process
	t.mu.Lock()
	for _, tree := range t.family() {
		for _, m := range tree.members {
			if !m.usage.Dead && slices.Contains(m.chosen, s) {
				chosen = append(chosen, Process{ID: m.id, Usage: m.usage})
			}
		}
	}
	t.mu.Unlock()
	for _, p := range chosen {
		if known(p.ID.PID) {
			continue
		}
		switch h, openErr := t.sampler.kernel.Open(p.ID.PID); {
		case errors.Is(openErr, syscall.ESRCH):
		case openErr != nil:
			err = cmp.Or(err, openErr)
		case h.Identity().Same(p.ID):
			found = append(found, proc.Member{Handle: h, Name: p.Name})
		default:
			h.Close()
		}
	}
	return found, len(chosen) == 0 && err == nil, err
}

// Close forgets the Selection.
func (s *Selection) Close() {
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	for _, tree := range s.tree.family() {
		for _, m := range tree.members {
			m.chosen = slices.DeleteFunc(slices.Clone(m.chosen), func(other *Selection) bool { return other == s })
		}
	}
}
