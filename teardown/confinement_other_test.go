//go:build !linux

package teardown

import (
	"errors"
	"os"
	"testing"
)

func TestConfinementNeedsLinux(t *testing.T) {
	cmd := Command{Path: os.Args[0], Args: []string{"-test.run=^$"}, Confine: ConfineTo(t.TempDir())}
	if _, err := Start(cmd, nil); !errors.Is(err, ErrCannotConfine) {
		t.Errorf("Start: %v, want ErrCannotConfine", err)
	}
	if got, err := SupportedConfinement(nil); err != nil || got.Signals || got.Writes || got.Reads || got.Missing == "" {
		t.Errorf("SupportedConfinement: %+v, %v", got, err)
	}

	cmd.Confine.BestEffort = true
	p, err := Start(cmd, nil)
	if err != nil {
		t.Fatal(err)
	}
	report, err := p.Stop(t.Context())
	if got := report.Confined; err != nil || got.Signals || got.Writes || len(got.Warnings) != 1 {
		t.Errorf("with best effort: %+v, %v", got, err)
	}
}
