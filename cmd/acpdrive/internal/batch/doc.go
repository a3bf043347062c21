// Package batch runs a file of tasks on a pool of agents and keeps a file of
// their results, from which a run that was killed can be taken up again.
//
// Both files hold one JSON object a line. The results file is only appended to,
// by one batch at a time. A task is done once the file has an "ok" for its id.
package batch
