// Package cli is the acpdrive command. docs/cli.md is its manual, and its
// flags, exit codes and JSON output are kept from release to release.
//
// Each command has files of its name, such as run.go and run_session.go, and
// each group of shared flags a file flags_GROUP.go. The packages beside this
// one do the rest:
//
//   - console owns the standard streams, the keyboard and the redrawn rows.
//   - view turns updates, questions and diffs into lines for people.
//   - audit notes refusals, calls that ran unasked, and what teardown ended.
//   - tasklist reads tasks, and batch runs them and keeps their results.
//   - recent keeps the notes behind --continue and the sessions command.
//   - agentfile and mcpconfig read the user's files, with the help of settings.
package cli
