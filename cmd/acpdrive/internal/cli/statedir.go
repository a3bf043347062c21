package cli

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/acpdrive/acpdrive/teardown"
)

// stateDir returns the folder for receipts. One that the user named must work.
// If the default does not, the run goes on without receipts, and says so.
func (a *app) stateDir() (string, error) {
	dir, err := teardown.DefaultStateDir()
	if err == nil {
		err = checkWritable(filepath.Join(dir, "receipts"))
	}
	switch {
	case err == nil:
		return dir, nil
	case os.Getenv("ACPDRIVE_STATE_DIR") != "":
		return "", usagef("ACPDRIVE_STATE_DIR cannot be used: %w", err)
	}
	a.warnf("no receipt is kept, so ps and reap will not know of this run; set ACPDRIVE_STATE_DIR to a folder you can write to: %v", err)
	return "", nil
}

// checkWritable makes dir, and tries it with a write that a full disk refuses too.
func checkWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.CreateTemp(dir, ".probe-*")
	if err != nil {
		return err
	}
	defer os.Remove(probe.Name())
	_, err = probe.WriteString("\n")
	return errors.Join(err, probe.Close())
}
