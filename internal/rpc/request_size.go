package rpc

// Holds makes r count for n bytes while it is open, if that is more than its
// size on the wire. Call it before r is served.
func (r *Request) Holds(n int) { r.size = max(r.size, n) }
