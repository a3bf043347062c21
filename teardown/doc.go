// Package teardown starts a process and later ends it together with all that
// it started. It makes two promises: no signal reaches a process that is not
// ours, and nothing of ours is left running.
//
// The process that [Start] starts is the leader of a tree, in a session and a
// group of its own. [Process.Stop] takes a series of steps, called the ladder:
// hang up, wait, TERM, wait, KILL. The group is signalled only while
// Wait4(WNOHANG) reports the leader alive. A process that outlives the leader,
// or has left its group, is signalled by itself, through a handle that cannot
// refer to a later process with the same PID. This is called the sweep.
//
// A scan finds those processes by session, by descent and by a marker in the
// environment. A keeper (see [KeeperMain]) also finds those that hide from a
// scan, and ends the tree if the host dies. The limits on each platform are in
// docs/teardown.md.
//
// While the tree lives, [Command.Confine] can keep it from signalling other
// processes and from writing outside given folders. See docs/containment.md.
package teardown
