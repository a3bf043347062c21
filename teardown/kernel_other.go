//go:build !linux && !darwin && !windows

package teardown

import (
	"context"
	"errors"
	"fmt"
	"os"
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

func readRealm() (realm, error)                              { return realm{}, errPlatform }
func publishLocked(string, string, []byte) (*os.File, error) { return nil, errPlatform }
func openReceiptFile(string) (*os.File, error)               { return nil, errPlatform }
func receiptHeld(*os.File) bool                              { return false }
func checkReceiptOwner(*os.File, os.FileInfo) error          { return errPlatform }
func lockReceipts(context.Context, string) (func(), error)   { return nil, errPlatform }
func explain(err error) error                                { return err }
