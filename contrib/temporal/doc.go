// Package acptemporal runs agents' turns as Temporal activities. A worker calls
// [Register] with its pools, and a workflow calls [RunTurn].
//
// The worker alone decides what runs, where, and with what permission. A [Task]
// only picks from that by name.
//
// A turn that is retried starts over in a new session, perhaps on another
// worker. It may repeat side effects: nothing that the earlier attempt edited,
// ran, pushed or paid for is undone.
package acptemporal
