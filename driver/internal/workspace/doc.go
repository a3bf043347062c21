// Package workspace reads and writes text files inside a set of directories.
//
// A path is first resolved, to learn which file it means, and then opened one
// name at a time through an [os.Root]. The first step lets absolute links work
// and gives callers a name to judge. The second takes no link, so one that is
// swapped in between leads neither out nor to another file inside. On Linux, a
// read of a path that has no link in it takes a shorter way with the same
// guarantee.
package workspace
