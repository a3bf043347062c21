package routes

import (
	"slices"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/queue"
)

// maxEarlySessions bounds the ids that are held beyond one for each session
// that is being made.
const maxEarlySessions = 256

// Early holds updates that arrive before session/new has said which id is whose.
// The zero value is ready. It is not safe for concurrent use.
type Early struct {
	tickets []int64 // of the calls under way, ascending
	last    int64
	held    []*earlySession // oldest first
	bytes   int
}

type earlySession struct {
	id      acp.SessionID
	ticket  int64 // the newest call that it could belong to
	updates queue.Queue[Update]
	lost    bool
}

// Expect notes a session/new, and returns the ticket to give to Settle.
func (e *Early) Expect() int64 {
	e.last++
	e.tickets = append(e.tickets, e.last)
	return e.last
}

// Settle ends a call, and drops what no call still under way can claim.
func (e *Early) Settle(ticket int64) (dropped []acp.SessionID) {
	e.tickets = slices.DeleteFunc(e.tickets, func(t int64) bool { return t == ticket })
	for len(e.held) > 0 && (len(e.tickets) == 0 || e.held[0].ticket < e.tickets[0]) {
		dropped = append(dropped, e.held[0].id)
		e.Claim(e.held[0].id)
	}
	return dropped
}

// Hold reports whether the update was kept. At the limit, the id that holds the
// most bytes loses them all, so that a flood harms only the session that it names.
func (e *Early) Hold(n *acp.SessionNotification, size, limit int) bool {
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
		s.updates.Push(Update{*n, size}, size)
		e.bytes += size
	}
	if e.bytes > limit {
		largest := slices.MaxFunc(e.held, func(x, y *earlySession) int { return x.updates.Bytes() - y.updates.Bytes() })
		e.bytes -= largest.updates.Bytes()
		*largest = earlySession{id: largest.id, ticket: largest.ticket, lost: true}
	}
	return !s.lost
}

// An Update is a notification and its size on the wire.
type Update struct {
	acp.SessionNotification
	Size int
}

// Claim removes and returns what is held for id, and whether any was lost.
func (e *Early) Claim(id acp.SessionID) (updates queue.Queue[Update], lost bool) {
	i := e.index(id)
	if i < 0 {
		return updates, false
	}
	s := e.held[i]
	e.held = slices.Delete(e.held, i, i+1)
	e.bytes -= s.updates.Bytes()
	return s.updates, s.lost
}

func (e *Early) index(id acp.SessionID) int {
	return slices.IndexFunc(e.held, func(s *earlySession) bool { return s.id == id })
}
