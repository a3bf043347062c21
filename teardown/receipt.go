package teardown

// receipt is a tree's record on disk, held by the leader's parent: the host,
// or its keeper. A nil *receipt records nothing.
type receipt struct{}

// openReceipt runs before the spawn, so that no marked process is ever without
// a receipt. It returns nil if dir is empty.
func openReceipt(_ *system, _ string, _ marker) (*receipt, error) { return nil, nil }

// record adds the leader, just after the spawn. An error fails the start.
func (r *receipt) record(_ identity, _ string) error { return nil }

// close gives up ownership, and removes the receipt if nothing is left.
func (r *receipt) close(_ bool) {}

// removeReceipt removes the receipt of a dead keeper, once the host has ended
// the tree.
func removeReceipt(_ string, _ marker) {}
