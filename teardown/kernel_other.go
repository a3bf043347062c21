//go:build !linux

package teardown

import (
	"errors"
	"fmt"
	"runtime"
)

var errPlatform = fmt.Errorf("process trees on %s: %w", runtime.GOOS, errors.ErrUnsupported)

type noKernel struct{}

func nativeKernel() kernel { return noKernel{} }

func (noKernel) spawn(launch) (child, error)   { return nil, errPlatform }
func (noKernel) list() ([]entry, bool, error)  { return nil, false, errPlatform }
func (noKernel) inspect(int) (procInfo, error) { return procInfo{}, errPlatform }
func (noKernel) markers(int) ([]marker, error) { return nil, errPlatform }
func (noKernel) open(int) (handle, error)      { return nil, errPlatform }
