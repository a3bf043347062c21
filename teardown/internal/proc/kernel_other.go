//go:build !linux && !darwin && !windows

package proc

import (
	"errors"
	"fmt"
	"runtime"
)

var errPlatform = fmt.Errorf("process trees on %s: %w", runtime.GOOS, errors.ErrUnsupported)

type noKernel struct{}

// Native returns this platform's Kernel.
func Native() Kernel { return noKernel{} }

func (noKernel) Spawn(Spec) (*Guard, error)    { return nil, errPlatform }
func (noKernel) List() ([]Entry, bool, error)  { return nil, false, errPlatform }
func (noKernel) Inspect(int) (Info, error)     { return Info{}, errPlatform }
func (noKernel) Markers(int) ([]Marker, error) { return nil, errPlatform }
func (noKernel) Open(int) (Handle, error)      { return nil, errPlatform }

func ReadRealm() (Realm, error) { return Realm{}, errPlatform }
func Explain(err error) error   { return err }
