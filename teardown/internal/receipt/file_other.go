//go:build !linux && !darwin && !windows

package receipt

import (
	"context"
	"errors"
	"os"
)

func publishLocked(string, string, []byte) (*os.File, error) { return nil, errors.ErrUnsupported }
func Open(string) (*os.File, error)                          { return nil, errors.ErrUnsupported }
func Held(*os.File) bool                                     { return false }
func checkOwner(*os.File, os.FileInfo) error                 { return errors.ErrUnsupported }
func LockFolder(context.Context, string) (func(), error)     { return nil, errors.ErrUnsupported }
