// Package sandbox runs a command where real agents can be started safely: in a
// network namespace that has only loopback, with the mock model listening on
// it, a scratch home, an environment built from nothing and made-up keys.
//
// The command also gets a PID namespace of its own. Nothing can leave one, so
// its process list is a judge of "nothing was left running" that shares no
// code or assumption with package teardown, and the kernel ends whatever is
// still in it when the command exits.
//
// The file system is not hidden. The package works on Linux alone.
package sandbox
