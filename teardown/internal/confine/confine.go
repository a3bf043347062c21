// Package confine turns a caller's confinement into a Landlock ruleset: it
// decides what the kernel can enforce, resolves the folders named, and adds what
// ordinary tools need.
package confine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/teardown/internal/landlock"
)

// Rules says which of the three rules are meant.
type Rules struct{ Signals, Writes, Reads bool }

// A Request is what a caller asks for.
type Request struct {
	Rules
	Writable, Readable []string
	// Protected are paths that must not become writable.
	Protected []string
	// Resolved says that Writable and Readable come from an earlier [Folders],
	// so that no .git file, which the tree may have changed, is read again.
	Resolved bool
}

// Check reports a request that would confine less than it appears to.
func (r Request) Check() error {
	switch {
	case len(r.Writable) > 0 && !r.Writes && !r.Reads:
		return errors.New("writable folders are named, but the rule for writes is off")
	case len(r.Readable) > 0 && !r.Reads:
		return errors.New("readable folders are named, but the rule for reads is off")
	case slices.Contains(r.Writable, "") || slices.Contains(r.Readable, ""):
		return errors.New("a folder's name is empty")
	}
	return nil
}

// Offered returns the rules that a kernel with that ABI enforces whole.
//
// ABI 1 counts for nothing: under it no tool can move a file between folders.
func Offered(abi int) Rules {
	return Rules{Signals: abi >= landlock.ABISignals, Writes: abi >= landlock.ABITruncate, Reads: abi >= landlock.ABIRefer}
}

// And returns the rules that are in both.
func (r Rules) And(o Rules) Rules {
	return Rules{r.Signals && o.Signals, r.Writes && o.Writes, r.Reads && o.Reads}
}

// Missing says which of the rules a kernel with that ABI lacks. It is nil if the
// kernel has them all.
func (r Rules) Missing(abi int) error {
	var lacks []string
	offered := Offered(abi)
	if r.Signals && !offered.Signals {
		lacks = append(lacks, "the rule for signals needs ABI 6 (Linux 6.12)")
	}
	if r.Writes && !offered.Writes {
		lacks = append(lacks, "the rule for writes needs ABI 3 (Linux 6.2), without which any file can be truncated")
	}
	if r.Reads && !offered.Reads {
		lacks = append(lacks, "the rule for reads needs ABI 2 (Linux 5.19)")
	}
	if lacks == nil {
		return nil
	}
	return fmt.Errorf("this kernel has Landlock ABI %d: %s", abi, strings.Join(lacks, "; "))
}
