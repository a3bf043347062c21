// Package meter follows the processes of live trees, adds up what they use, and
// says which must die for a tree to fit its limits. It signals nothing.
//
// One [Sampler] serves all trees. It has a timer and no goroutine of its own,
// and keeps no descriptor open. Its cost follows the trees' activity:
//
//   - For each process it reads the CPU clock. A process that has not run has
//     neither grown nor forked, and nothing more is read.
//   - If one has run, it reads that process's usage, and lists the machine's
//     processes to find new members. It remembers the strangers among them.
//   - The sum of those readings counts shared pages many times. Only if that sum
//     passes the limit or the peak so far does it read the exact shares.
//
// Locks are taken in the order Sampler.passing, Tree.mu, Sampler.mu. Only the
// first is held while a process is read, since such a read can hang.
package meter
