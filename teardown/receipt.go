package teardown

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// receipt is a tree's record on disk, held by the leader's parent: the host,
// or its keeper. A nil *receipt records nothing.
type receipt struct {
	path string
	data receiptData
	lock *os.File // shows that we live, to readers that cannot see our PID
}

// openReceipt runs before the spawn, so that no marked process is ever without
// a receipt. It returns nil if there is no state folder.
func openReceipt(m marker, program string, opts Options) (*receipt, error) {
	if opts.StateDir == "" {
		return nil, nil
	}
	self, err := thisHost()
	if err != nil {
		return nil, fmt.Errorf("write receipt: %w", err)
	}
	_, tree := m.split()
	path, err := filepath.Abs(receiptPath(opts.StateDir, tree)) // the host may change directory
	if err != nil {
		return nil, fmt.Errorf("write receipt: %w", err)
	}
	r := &receipt{path: path, data: receiptData{
		Version:       receiptVersion,
		Marker:        m,
		Command:       filepath.Base(program),
		Created:       time.Now().UTC().Truncate(time.Millisecond),
		realm:         self.realm,
		Owner:         storedIdentity(self.id),
		KeepSurvivors: opts.KeepSurvivors,
	}}
	if err := r.write(); err != nil {
		return nil, err
	}
	return r, nil
}

// record adds the leader, just after the spawn. An error fails the start.
func (r *receipt) record(leader identity) error {
	if r == nil {
		return nil
	}
	r.data.Leader = storedIdentity(leader)
	return r.write()
}

// write replaces the file in one step, already locked. It does not sync: what
// a power cut can lose describes processes that the cut has ended.
func (r *receipt) write() error {
	text, err := json.Marshal(r.data)
	if err != nil {
		return fmt.Errorf("write receipt: %w", err)
	}
	text = append(text, '\n')
	draft := r.path + draftExt
	lock, err := publishLocked(draft, r.path, text)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(r.path), 0o700); err == nil {
			lock, err = publishLocked(draft, r.path, text)
		}
	}
	if err != nil {
		os.Remove(draft) // if this fails too, Reap removes it
		return fmt.Errorf("write receipt in %q: %w", filepath.Dir(r.path), explain(cause(err)))
	}
	r.unlock()
	r.lock = lock
	return nil
}

// close removes the receipt if nothing is left, and otherwise leaves it for a
// Reap after its owner has exited.
func (r *receipt) close(clean bool) {
	if r == nil {
		return
	}
	if clean {
		os.Remove(r.path) // if this fails, Reap finds the receipt stale
	}
	r.unlock()
}

func (r *receipt) unlock() {
	if r.lock != nil {
		r.lock.Close()
		r.lock = nil
	}
}
