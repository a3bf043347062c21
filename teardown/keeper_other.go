//go:build !linux && !darwin

package teardown

import "github.com/acpdrive/acpdrive/teardown/internal/proc"

func keeperMain() {}

// startKept does without a keeper: on Windows the Job Object does its work.
func (s *system) startKept(l proc.Spec, m proc.Marker, hangup func(), opts Options, a *account) (*Process, error) {
	p, _, err := s.startChild(l, m, hangup, opts, a, nil)
	return p, err
}

func (s *system) askKeeper(Options, keeperFeature) error { return nil }
