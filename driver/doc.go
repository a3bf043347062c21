// Package driver runs coding agents over the Agent Client Protocol.
//
// [Start] runs an agent and shakes hands with it. An [Agent] holds any number
// of sessions at once; a [Session] runs one [Turn] at a time. [Agent.Close]
// ends the agent and everything that it started, as package teardown
// describes.
//
// # Concurrency
//
// Every method is safe for concurrent use, and may be called from inside a
// loop over [Turn.Updates] or a hook. (Teardown waits for its OnSignal hook, and
// a start for [Options.Meta], so those two must not wait for a Close.)
// The goroutine that reads from an agent
// runs none of the caller's code but its log handler, so a slow consumer holds
// up nobody: its updates queue, up to [Options.MaxQueueBytes].
//
// Values that come from the agent, such as updates, are shared between all who
// are given them. Keep them as long as you like, and do not change them.
package driver
