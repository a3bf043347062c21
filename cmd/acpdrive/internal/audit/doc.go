// Package audit follows an agent's events, and notes what a turn's stop reason
// does not show: the tool calls that were refused, the commands and edits that
// ran without asking, and the processes that teardown had to end.
package audit
