//go:build !linux

package workspace

import "io"

func openLinkless(string) (_ io.ReadCloser, size int64, ok bool) { return nil, 0, false }
