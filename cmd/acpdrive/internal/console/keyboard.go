package console

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// A key is a character, or the escape sequence that stands for another key.
type key string

// The keyboard is taken when it is first needed, and kept until Close.
type keyboard struct {
	lock chan struct{} // held by the one form that reads keys
	// An optional form that holds lock receives from wanted. It then removes
	// itself, and sends on handed to pass lock on.
	wanted, handed chan struct{}
	onResume       func()

	mu      sync.Mutex
	tty     *os.File
	keys    chan key // closed when the terminal hangs up
	restore func()
	closed  bool
}

// Interactive reports whether stdin and stderr are a terminal that is ours to use.
func (c *Console) Interactive() bool {
	return c.errTerminal && isTerminal(c.cfg.Stdin) && inForeground(c.cfg.Stdin)
}

// FindKeyboard makes questions possible, through the process's terminal if
// stdin is something else. It fails if there is nobody to ask.
func (c *Console) FindKeyboard() error {
	tty := c.cfg.Stdin
	if !c.errTerminal {
		return errors.New("stderr is not a terminal")
	}
	if !isTerminal(tty) {
		var err error
		if tty, err = os.OpenFile(terminalDevice, os.O_RDWR, 0); err != nil {
			return err
		}
	}
	c.keyboard.mu.Lock()
	defer c.keyboard.mu.Unlock()
	c.keyboard.tty = tty
	return nil
}

// DropKeys forgets what has been typed ahead.
func (c *Console) DropKeys() {
	c.keyboard.mu.Lock()
	defer c.keyboard.mu.Unlock()
	for range len(c.keyboard.keys) {
		select {
		case <-c.keyboard.keys:
		default:
		}
	}
}

// acquire waits until no other form has the keyboard. The caller must release it.
func (k *keyboard) acquire(ctx context.Context) error {
	select {
	case k.lock <- struct{}{}:
	case k.wanted <- struct{}{}:
		<-k.handed
	case <-ctx.Done():
		return ctx.Err()
	}
	err := k.take()
	if err != nil {
		k.release()
	}
	return err
}

func (k *keyboard) release() { <-k.lock }

func (k *keyboard) take() (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.closed || k.tty == nil:
		return io.EOF
	case k.keys != nil:
		return nil
	}
	if k.restore, err = takeKeys(k.tty, k.onResume); err != nil {
		return fmt.Errorf("set up the terminal: %w", err)
	}
	k.keys = make(chan key, 1024)
	go func() {
		defer close(k.keys)
		for in := bufio.NewReader(k.tty); ; {
			pressed, err := readKey(in)
			if err != nil {
				return
			}
			k.keys <- pressed
		}
	}()
	return nil
}

func (k *keyboard) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.restore != nil {
		k.restore()
	}
	k.restore, k.closed = nil, true
}

// awaitQuiet throws keys away until none has come for a while, so that neither
// what was typed ahead nor the rest of a sentence under way is read next.
func (k *keyboard) awaitQuiet(ctx context.Context) error {
	const quiet = 300 * time.Millisecond
	for {
		select {
		case _, ok := <-k.keys:
			if !ok {
				return io.EOF
			}
		case <-time.After(quiet):
			if err := discardInput(k.tty); err != nil || len(k.keys) == 0 {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// readKey takes ESC as the start of a sequence only if more came with it.
func readKey(in *bufio.Reader) (key, error) {
	r, _, err := in.ReadRune()
	if err != nil || r != '\x1b' || in.Buffered() == 0 {
		return key(r), err
	}
	r, _, err = in.ReadRune()
	sequence := []rune{'\x1b', r}
	for more := r == '[' || r == 'O'; more && err == nil; more = r >= ' ' && r < '@' {
		r, _, err = in.ReadRune()
		sequence = append(sequence, r)
	}
	return key(sequence), err
}
