package workspace

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unicode/utf8"
)

// All is the count of lines that means the rest of the file.
const All = math.MaxInt64

// A Window is a run of lines, each with the "\n" that ends it.
type Window struct {
	Skip, Lines int64
	MaxBytes    int
}

type block = [64 << 10]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// Read returns the window's bytes as they are, or [ErrNotText]: text with
// replacement characters would corrupt the file when it is written back. It
// holds no more of the file than the window.
func (f File) Read(ctx context.Context, w Window) (string, error) {
	parent, err := f.openParent(false)
	if err != nil {
		return "", err
	}
	file, info, err := openRegular(parent, filepath.Base(f.name), os.O_RDONLY)
	_ = parent.Close()
	if err != nil {
		return "", err
	}
	defer file.Close()
	return w.read(ctx, file, info.Size())
}

// Read is [Workspace.Locate] and [File.Read], in fewer system calls.
func (w Workspace) Read(ctx context.Context, path string, window Window) (string, error) {
	for _, d := range w {
		if name, ok := cutDir(d.given, path); ok && filepath.IsLocal(name) && !strings.Contains(name, "..") {
			if file, size, ok := openLinkless(d.real + separator + name); ok {
				defer file.Close()
				return window.read(ctx, file, size)
			}
			break
		}
	}
	file, err := w.Locate(path)
	if err != nil {
		return "", err
	}
	return file.Read(ctx, window)
}

func (w Window) read(ctx context.Context, file io.Reader, size int64) (string, error) {
	var text strings.Builder
	if w.Skip == 0 && w.Lines == All {
		if size > int64(w.MaxBytes) {
			return "", w.tooLarge()
		}
		text.Grow(int(size))
	}
	if err := w.copy(ctx, &text, file, size); err != nil {
		return "", err
	}
	if !utf8.ValidString(text.String()) {
		return "", ErrNotText
	}
	return text.String(), nil
}

func (w Window) copy(ctx context.Context, text *strings.Builder, file io.Reader, size int64) error {
	buf := blocks.Get().(*block)
	defer blocks.Put(buf)
	for w.Lines > 0 && ctx.Err() == nil {
		n, err := file.Read(buf[:])
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		data := buf[takeLines(buf[:n], &w.Skip):n]
		data = data[:takeLines(data, &w.Lines)]
		if text.Len()+len(data) > w.MaxBytes {
			return w.tooLarge()
		}
		text.Write(data)
		if size -= int64(n); size == 0 && n < len(buf) {
			break // the end is where it was said to be, which saves asking
		}
	}
	return ctx.Err()
}

// takeLines returns how much of data the next lines cover, and counts off
// those that end in it.
func takeLines(data []byte, lines *int64) (n int) {
	if *lines == All {
		return len(data)
	}
	for ; *lines > 0; *lines-- {
		i := bytes.IndexByte(data[n:], '\n')
		if i < 0 {
			return len(data)
		}
		n += i + 1
	}
	return n
}

func (w Window) tooLarge() error {
	return fmt.Errorf("%w: the limit is %d bytes at a time, so ask for fewer lines", ErrTooLarge, w.MaxBytes)
}
