// Package driver runs coding agents over the Agent Client Protocol.
//
// [Start] runs an agent and shakes hands with it. An [Agent] holds any number
// of sessions at once; a [Session] runs one [Turn] at a time. [Agent.Close]
// ends the agent and everything that it started, as package teardown
// describes.
//
// # Concurrency
//
// Every method is safe for concurrent use. Values that come from the agent, such
// as updates, are shared between all who are given them. Keep them as long as
// you like, and do not change them.
//
// # Hooks
//
// A hook is a function of yours that the driver calls. There are three kinds:
//   - Queued hooks run one at a time, in wire order. [SessionConfig.OnUpdate] has
//     a queue for each session. [Options.OnEvent], [Options.OnNotification] and
//     [Elicitation.OnComplete] share one for each agent.
//   - Hooks that answer the agent run concurrently, and may wait: a [Policy],
//     [Files.Check], [Terminals.Prepare], [Options.OnRequest], [Elicitation.Form]
//     and [Elicitation.URL].
//   - [Options.Meta] runs inside the call that needs it, and the OnSignal of
//     [Options.Teardown] inside teardown. Neither may wait for a Close.
//
// Any method may be called from the first two kinds, and from a loop over
// [Turn.Updates]. The goroutine that reads from an agent runs none of your code
// but the log handler. So a slow consumer holds up nobody: its updates queue, up
// to [Options.MaxQueueBytes].
//
// [Turn.Wait] and [Agent.Close] wait for queued hooks to catch up. They cannot
// tell whether they were called from that hook, or from a goroutine that it is
// waiting for. So if a call of the hook is already running when they are called,
// they wait for it only up to [Options.CancelGrace]. To avoid that delay inside a
// hook, receive from [Turn.Done], or close the agent on a new goroutine.
//
// A panic in a hook or in the log handler never ends the program from one of the
// driver's goroutines. It is logged, and what the hook was asked is refused. A
// panic in OnUpdate also fails the session.
package driver

// Locks are taken in this order, and no hook runs under any of them:
//
//  1. the lock of a pool.Pool
//  2. Agent.mu, which guards the tables of package routes
//  3. Session.mu, which also guards the session's turns and its tools.Tracker
//  4. the locks inside rpc, hooks, host, journal and redact
//
// A file is named for the type whose methods it holds. Mechanisms live under
// internal/, take plain values, and never see an Agent or a Session.
