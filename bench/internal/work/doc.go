// Package work is what the harness, the agent and the Go clients share: the
// workloads, the job that a client is given and the figures that it returns.
package work
