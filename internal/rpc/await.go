package rpc

// A peer may answer a request at once, and tell of the end of the work in a
// notification. The wait for that is a Call too, though nothing is sent, so that
// it counts as unanswered and fails if the notification was lost.

// awaitedIDs is the first id of such a call. No response can have one so large.
const awaitedIDs = 1 << 62

func (call *Call) isAwaited() bool { return call.id >= awaitedIDs }

// Await begins a wait for a notification. If that seems to be lost, onLost runs on
// another goroutine, with [ErrProtocol]. [Conn.Abandon] only keeps it from running.
func (c *Conn) Await(onLost func(error)) *Call {
	call := &Call{onReply: func(_ []byte, err error) { onLost(err) }}
	c.calls.add(call, awaitedIDs)
	return call
}

// Arrived ends a wait, also one that was given up on.
func (c *Conn) Arrived(call *Call) {
	call.settled.Store(true)
	c.calls.take(call.id)
}

// Doubt says that what a wait is for may have come and gone. The wait fails after
// a silence, unless [Call.Progress] is called first. A nil call means every wait.
func (c *Conn) Doubt(call *Call, cause error) {
	c.suspect(cause, maybeLost, func(other *Call) bool { return other == call || call == nil && other.isAwaited() })
}
