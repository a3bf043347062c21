//go:build !linux

package cgroup

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

var errPlatform = fmt.Errorf("only Linux has cgroups: %w", errors.ErrUnsupported)

// Group is never made on this platform.
type Group struct{}

// Leaf is never made on this platform.
type Leaf struct{ proc.Container }

func Create(string, int64, int) (*Group, error)                { return nil, errPlatform }
func (*Group) Events() (oomKills, refusedForks int64)          { return 0, 0 }
func (*Group) Close()                                          {}
func (*Group) NewLeaf(*syscall.SysProcAttr) (*Leaf, error)     { return nil, errPlatform }
func (*Leaf) Started()                                         {}
func (*Leaf) CPU() time.Duration                               { return 0 }
func (*Leaf) Kill() error                                      { return errPlatform }
func (*Leaf) AwaitEmpty(time.Duration) (empty bool, err error) { return false, errPlatform }
func (*Leaf) Remove()                                          {}
