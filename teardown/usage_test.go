//go:build linux || windows

package teardown

import (
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// ignoreUsage leaves out of a comparison the figures that differ from run to run.
var ignoreUsage = cmp.Options{cmpopts.IgnoreFields(Report{}, "Resources"), cmpopts.IgnoreFields(Finding{}, "Processes", "MemoryBytes")}
