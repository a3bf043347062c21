// Package routes finds the session that a message of the agent's belongs to.
package routes

import (
	"maps"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
)

// Bounds on what an agent can make us remember.
const (
	maxIDLength  = 4 << 10
	maxSubagents = 4096 // of one session
	maxClosed    = 16
)

// A Table maps the ids of open sessions, and of their subagents, to sessions.
// The zero value is empty. It is not safe for concurrent use.
type Table[S any] struct {
	open     map[acp.SessionID]*S
	roots    map[acp.SessionID]acp.SessionID   // a subagent's session
	children map[acp.SessionID][]acp.SessionID // a session's subagents
	closed   []acp.SessionID                   // the latest, oldest first
}

// Get returns the session that has the id or a subagent with it, or nil.
func (t *Table[S]) Get(id acp.SessionID) *S {
	if s := t.open[id]; s != nil {
		return s
	}
	if root, ok := t.roots[id]; ok {
		return t.open[root]
	}
	return nil
}

// Add reports false if the id is taken.
func (t *Table[S]) Add(id acp.SessionID, s *S) bool {
	if t.Get(id) != nil {
		return false
	}
	if t.open == nil {
		t.open = map[acp.SessionID]*S{}
	}
	t.open[id] = s
	return true
}

// Adopt routes a subagent to the open session root, within the bounds.
func (t *Table[S]) Adopt(root, child acp.SessionID) {
	if t.Get(child) != nil || len(t.children[root]) >= maxSubagents || len(child) > maxIDLength {
		return
	}
	if t.roots == nil {
		t.roots, t.children = map[acp.SessionID]acp.SessionID{}, map[acp.SessionID][]acp.SessionID{}
	}
	t.roots[child], t.children[root] = root, append(t.children[root], child)
}

// Remove forgets a session and its subagents.
func (t *Table[S]) Remove(id acp.SessionID) {
	for _, child := range t.children[id] {
		delete(t.roots, child)
	}
	delete(t.children, id)
	delete(t.open, id)
	t.closed = append(t.closed[max(0, len(t.closed)+1-maxClosed):], id)
}

// JustRemoved reports whether id is one of the last few that were removed.
func (t *Table[S]) JustRemoved(id acp.SessionID) bool { return slices.Contains(t.closed, id) }

// All returns the sessions, each once.
func (t *Table[S]) All() []*S { return slices.Collect(maps.Values(t.open)) }
