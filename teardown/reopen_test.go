//go:build linux || windows

package teardown

// reopen takes hold of the process id. It returns nil if that has exited.
func (s *system) reopen(id identity) handle {
	_, h, _ := s.find(id)
	return h
}
