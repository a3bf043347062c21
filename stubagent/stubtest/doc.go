// Package stubtest gives a test a scripted ACP agent in one line:
//
//	agent := stubtest.New(t, stubagent.Scenario{}).Start(nil)
//
// The agent is a real process, and needs no build step and no TestMain: it is
// the test binary run again, which this package's init turns into the stub.
// The init functions of packages that sort before this one run in it too.
// [Stub.Connect] gives an agent in memory instead, for [testing/synctest].
//
// Code under test that sets teardown.Options.Keeper does need a TestMain, which
// calls teardown.KeeperMain first.
//
// The test fails if a stub or a child of one outlives it, if a step cannot be
// done, or if the client departs from a replay.
package stubtest
