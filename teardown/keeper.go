package teardown

// keeperName is a keeper's argv[0], and on Linux its process name.
const keeperName = "acpdrive-keeper"

// KeeperMain makes Options.Keeper possible. Call it first in main, or in
// TestMain. It returns at once, unless this process was started as a keeper:
// then it does a keeper's work and exits. Package initialisers run in the
// keeper too, so they must have no effects outside the process.
//
// A keeper is the leader's parent, in a session of its own. It runs the ladder
// when the host asks or dies, by SIGKILL too. On Linux it is a subreaper, so no
// descendant can hide from it. If the keeper dies, the host ends the tree.
func KeeperMain() { keeperMain() }
