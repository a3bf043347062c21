package workspace

import (
	"io"

	"golang.org/x/sys/unix"
)

// openLinkless opens a regular file if the kernel finds no link anywhere in its
// path, which is then inside whatever directory it is spelled with. Every
// failure, an old kernel's too, is left for the long way to explain.
func openLinkless(path string) (_ io.ReadCloser, size int64, ok bool) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_CLOEXEC | unix.O_LARGEFILE | noWait,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return nil, 0, false
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		_ = unix.Close(fd)
		return nil, 0, false
	}
	return descriptor(fd), stat.Size, true
}

// A descriptor saves the system calls with which an os.File tries the poller.
type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	for {
		switch n, err := unix.Read(int(d), p); {
		case n > 0:
			return n, nil
		case err == nil:
			return 0, io.EOF
		case err != unix.EINTR:
			return 0, err
		}
	}
}

func (d descriptor) Close() error { return unix.Close(int(d)) }
