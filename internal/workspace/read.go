package workspace

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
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
	root, err := f.dir.open()
	if err != nil {
		return "", err
	}
	file, info, err := openRegular(root, f.name, os.O_RDONLY)
	_ = root.Close()
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	if w.Skip == 0 && w.Lines == All {
		if info.Size() > int64(w.MaxBytes) {
			return "", w.tooLarge()
		}
		text.Grow(int(info.Size()))
	}
	if err := w.copy(ctx, &text, file); err != nil {
		return "", err
	}
	if !utf8.ValidString(text.String()) {
		return "", ErrNotText
	}
	return text.String(), nil
}

func (w Window) copy(ctx context.Context, text *strings.Builder, file io.Reader) error {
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
