// Package receipt reads and writes the files by which a tree is found after its
// owner has died. It judges no process and signals none.
package receipt

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// File is a tree's record on disk, held by the leader's parent: the host,
// or its keeper. A nil *File records nothing.
type File struct {
	path string
	data Data
	lock *os.File // shows that we live, to readers that cannot see our PID
}

// Create runs before the spawn, so that no marked process is ever without
// a receipt. It returns nil if there is no state folder.
func Create(stateDir string, m proc.Marker, l proc.Spec) (*File, error) {
	if stateDir == "" {
		return nil, nil
	}
	self, err := Self()
	if err != nil {
		return nil, fmt.Errorf("write receipt: %w", err)
	}
	_, tree := m.Split()
	path, err := filepath.Abs(Path(stateDir, tree)) // the host may change directory
	if err != nil {
		return nil, fmt.Errorf("write receipt: %w", err)
	}
	r := &File{path: path, data: Data{
		Version:       version,
		Marker:        m,
		Command:       filepath.Base(l.Path),
		Created:       time.Now().UTC().Truncate(time.Millisecond),
		Realm:         self.Realm,
		Owner:         self.ID,
		KeepSurvivors: l.KeepSurvivors,
		TempDir:       l.TempDir,
	}}
	if err := r.write(); err != nil {
		return nil, err
	}
	return r, nil
}

// Record adds the leader, just after the spawn. An error fails the start.
func (r *File) Record(leader proc.Identity) error {
	if r == nil {
		return nil
	}
	r.data.Leader = leader
	return r.write()
}

// write replaces the file in one step, already locked. It does not sync: what
// a power cut can lose describes processes that the cut has ended.
func (r *File) write() error {
	text, err := json.Marshal(r.data)
	if err != nil {
		return fmt.Errorf("write receipt: %w", err)
	}
	text = append(text, '\n')
	draft := r.path + DraftExt
	lock, err := publishLocked(draft, r.path, text)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(r.path), 0o700); err == nil {
			lock, err = publishLocked(draft, r.path, text)
		}
	}
	if err != nil {
		os.Remove(draft) // if this fails too, Reap removes it
		return fmt.Errorf("write receipt in %q: %w", filepath.Dir(r.path), proc.Explain(proc.Cause(err)))
	}
	r.unlock()
	r.lock = lock
	return nil
}

// Close removes the receipt if nothing is left, and otherwise leaves it for a
// Reap after its owner has exited.
func (r *File) Close(clean bool) {
	if r == nil {
		return
	}
	if clean {
		os.Remove(r.path) // if this fails, Reap finds the receipt stale
	}
	r.unlock()
}

func (r *File) unlock() {
	if r.lock != nil {
		r.lock.Close()
		r.lock = nil
	}
}

// Host is this process, as a receipt names it.
type Host struct {
	Realm proc.Realm
	ID    proc.Identity
}

// nativeHost remembers an answer but not an error, which may be as passing as
// a full descriptor table.
var nativeHost atomic.Pointer[Host]

// Self identifies this process.
func Self() (Host, error) {
	if h := nativeHost.Load(); h != nil {
		return *h, nil
	}
	here, err := proc.ReadRealm()
	if err != nil {
		return Host{}, fmt.Errorf("cannot identify this system: %w", err)
	}
	self, err := proc.Native().Open(os.Getpid())
	if err != nil {
		return Host{}, fmt.Errorf("cannot identify this process: %w", err)
	}
	defer self.Close()
	h := Host{here, self.Identity()}
	nativeHost.Store(&h)
	return h, nil
}
