// Package proc makes every system call that teardown needs on a process.
//
// [Kernel.Spawn] returns a [Guard], and never the [Child] behind it. The Guard
// is therefore the only way to signal a group or to reap a leader, and it
// signals only while Wait4(WNOHANG) reports the leader alive. Every other
// process is signalled alone, through a [Handle].
//
// Throughout the package, the error for a process that no longer exists is
// syscall.ESRCH.
package proc
