package teardown

import (
	"context"
	"errors"
)

// stopUnverified stops a tree whose end cannot be verified, for the given cause.
func (s *shell) stopUnverified(cause string) Report {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), timeout)
	defer cancel()
	report, err := s.Stop(ctx)
	if !errors.Is(err, ErrUnverified) || errors.Is(err, ErrStillRunning) {
		s.t.Fatalf("Stop = %+v, %v; want ErrUnverified alone", report, err)
	}
	contains(s.t, err.Error(), cause)
	contains(s.t, report.Unverified, cause)
	contains(s.t, s.logged(), "level=WARN", cause)
	return report
}
