//go:build linux || windows

package teardown

import "github.com/acpdrive/acpdrive/teardown/internal/proc"

// reopen takes hold of the process id. It returns nil if that has exited.
func (s *system) reopen(id proc.Identity) proc.Handle {
	_, h, _ := s.Find(id)
	return h
}
