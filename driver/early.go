package driver

import (
	"slices"

	"github.com/acpdrive/acpdrive/acp"
)

// maxEarlySessions bounds the ids that are held beyond one for each session
// that is being made.
const maxEarlySessions = 256

// earlyUpdates holds updates that arrive before session/new has said which id
// is whose. Agent.mu guards it.
type earlyUpdates struct {
	tickets []int64 // of the calls under way, ascending
	last    int64
	held    []*earlySession // oldest first
	bytes   int
}

type earlySession struct {
	id      acp.SessionID
	ticket  int64 // the newest call that it could belong to
	updates queue[sized[acp.SessionNotification]]
	lost    bool
}

// expect notes a session/new, and returns the ticket to give to settle.
func (e *earlyUpdates) expect() int64 {
	e.last++
	e.tickets = append(e.tickets, e.last)
	return e.last
}

// settle ends a call, and drops what no call still under way can claim.
func (e *earlyUpdates) settle(ticket int64) (dropped []acp.SessionID) {
	e.tickets = slices.DeleteFunc(e.tickets, func(t int64) bool { return t == ticket })
	for len(e.held) > 0 && (len(e.tickets) == 0 || e.held[0].ticket < e.tickets[0]) {
		dropped = append(dropped, e.claim(e.held[0].id).id)
	}
	return dropped
}

// hold reports whether the update was kept. At the limit the id that holds the
// most loses all, so that a flood harms only the session that it names.
func (e *earlyUpdates) hold(n *acp.SessionNotification, size, limit int) bool {
	if len(e.tickets) == 0 || len(n.SessionID) > maxIDLength {
		return false
	}
	i := e.index(n.SessionID)
	if i < 0 {
		if len(e.held) >= len(e.tickets)+maxEarlySessions {
			return false
		}
		i, e.held = len(e.held), append(e.held, &earlySession{id: n.SessionID, ticket: e.last})
	}
	s := e.held[i]
	if !s.lost {
		s.updates.push(sized[acp.SessionNotification]{*n, size}, size)
		e.bytes += size
	}
	if e.bytes > limit {
		largest := slices.MaxFunc(e.held, func(x, y *earlySession) int { return x.updates.bytes - y.updates.bytes })
		e.bytes -= largest.updates.bytes
		*largest = earlySession{id: largest.id, ticket: largest.ticket, lost: true}
	}
	return !s.lost
}

// claim removes and returns what is held for id.
func (e *earlyUpdates) claim(id acp.SessionID) *earlySession {
	i := e.index(id)
	if i < 0 {
		return &earlySession{}
	}
	s := e.held[i]
	e.held = slices.Delete(e.held, i, i+1)
	e.bytes -= s.updates.bytes
	return s
}

func (e *earlyUpdates) index(id acp.SessionID) int {
	return slices.IndexFunc(e.held, func(s *earlySession) bool { return s.id == id })
}
