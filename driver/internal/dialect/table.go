package dialect

import (
	"hash/maphash"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
)

// maxEntries bounds each table, whose keys the agent chooses.
const maxEntries = 4096

// A key is the hash of a session's id and an id within it. An id can be large.
type key uint64

var seed = maphash.MakeSeed()

func keyOf(session acp.SessionID, id string) key {
	return key(maphash.Comparable(seed, [2]string{string(session), id}))
}

// A table holds the latest entries. The zero value is empty.
type table[T any] struct {
	entries map[key]*T
	order   []key // oldest first
	// evict, if set, is given each entry that is dropped to make room.
	evict func(*T)
}

// get returns the entry for an id, and reports whether it had to make one.
func (t *table[T]) get(session acp.SessionID, id string) (entry *T, made bool) {
	k := keyOf(session, id)
	if entry = t.entries[k]; entry != nil {
		return entry, false
	}
	if t.entries == nil {
		t.entries = map[key]*T{}
	}
	if len(t.order) == maxEntries {
		t.dropOldest()
	}
	entry = new(T)
	t.entries[k], t.order = entry, append(t.order, k)
	return entry, true
}

// dropOldest reports false, and does nothing, unless there are several entries.
func (t *table[T]) dropOldest() bool {
	if len(t.order) < 2 {
		return false
	}
	if t.evict != nil {
		t.evict(t.entries[t.order[0]])
	}
	delete(t.entries, t.order[0])
	t.order = t.order[1:]
	return true
}

// sweep drops the entries for which done is true.
func (t *table[T]) sweep(done func(*T) bool) {
	t.order = slices.DeleteFunc(t.order, func(k key) bool {
		drop := done(t.entries[k])
		if drop {
			delete(t.entries, k)
		}
		return drop
	})
	if len(t.order) == 0 {
		t.entries, t.order = nil, nil
	}
}
