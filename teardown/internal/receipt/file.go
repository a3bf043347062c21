// Package receipt reads and writes the files by which a tree is found after its
// owner has died. It judges no process and signals none.
package receipt

import (
	"cmp"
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
	path   string
	data   Data
	noBoot error
	lock   *os.File // shows that we live, to readers that cannot see our PID
}

// Create runs before the spawn, so that no marked process is ever without
// a receipt. It returns nil if there is no state folder.
func Create(stateDir string, m proc.Marker, l proc.Spec, label string, host proc.Identity) (*File, error) {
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
	r := &File{path: path, noBoot: self.noBoot, data: Data{
		Version:       version,
		Marker:        m,
		Command:       filepath.Base(l.Path),
		Created:       time.Now().UTC().Truncate(time.Millisecond),
		Realm:         self.Realm,
		Owner:         self.ID,
		KeepSurvivors: l.KeepSurvivors,
		Label:         label,
		Host:          host,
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

// Degraded says what the system left out of the receipt, and what was lost by it.
func (r *File) Degraded() []string {
	if r == nil || r.noBoot == nil {
		return nil
	}
	return []string{fmt.Sprintf("the receipt has no boot id (%v), so Reap ends only the processes that carry its marker and their descendants", r.noBoot)}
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
	Realm  proc.Realm
	ID     proc.Identity
	noBoot error // why Realm.Boot is UnknownBoot
}

// nativeHost remembers only a complete answer: what spoils one may pass.
var nativeHost atomic.Pointer[Host]

// Self identifies this process as far as the system allows. It fails only for
// lack of descriptors or memory.
func Self() (Host, error) {
	if h := nativeHost.Load(); h != nil {
		return *h, nil
	}
	h := Host{ID: proc.Identity{PID: os.Getpid()}}
	if h.Realm, h.noBoot = proc.ReadRealm(); h.Realm.Boot == "" {
		h.Realm.Boot, h.noBoot = UnknownBoot, cmp.Or(h.noBoot, errors.New("it is empty"))
	}
	self, err := proc.Native().Open(h.ID.PID)
	if err == nil {
		h.ID = self.Identity()
		self.Close()
	}
	switch problem := errors.Join(h.noBoot, err); {
	case proc.IsShortage(problem):
		return Host{}, fmt.Errorf("cannot identify this process: %w", cmp.Or(err, h.noBoot))
	case problem == nil:
		nativeHost.Store(&h)
	}
	return h, nil
}
