// Package cgroup keeps trees in cgroup v2 folders, below one that the caller has
// been given. Only Linux has them.
//
// A [Group] is a folder with limits. It holds no process itself, but a [Leaf]
// for each tree that shares those limits, so that each can be ended alone.
package cgroup
