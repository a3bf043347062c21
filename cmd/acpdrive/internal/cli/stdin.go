package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/acpdrive/acpdrive/internal/userfile"
)

// readStdin reads stdin to its end. Only one thing can be read from it.
func (a *app) readStdin(limit int64) ([]byte, error) {
	if a.stdinUsed {
		return nil, errors.New("stdin can be read only once, and is named twice")
	}
	a.stdinUsed = true
	return untilDone(a.ctx, func() ([]byte, error) { return userfile.ReadAll(os.Stdin, limit) })
}

func (a *app) readStdinText(limit int64) (string, error) {
	data, err := a.readStdin(limit)
	if err != nil {
		return "", err
	}
	return userfile.Text(data)
}

// warnOfUnreadStdin warns, once, if stdin has input that nothing will read, or
// may yet have. It takes none of it: a shell loop that runs us may be reading the same stdin.
func (a *app) warnOfUnreadStdin() {
	info, err := os.Stdin.Stat()
	if a.stdinUsed || err != nil {
		return
	}
	if info.Mode().IsRegular() {
		offset, err := os.Stdin.Seek(0, io.SeekCurrent)
		a.stdinUsed = err == nil && offset < info.Size()
	} else if info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		// A pipe's writer may be slow. An idle socket is what Node.js gives every child.
		holdsData, wouldWait := peekPipe(os.Stdin)
		a.stdinUsed = holdsData || wouldWait && info.Mode()&fs.ModeNamedPipe != 0
	}
	if a.stdinUsed {
		a.warnf("the input on stdin is not sent; add - after the prompt to send both, or use </dev/null to silence this")
	}
}
