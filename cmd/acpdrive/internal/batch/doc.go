// Package batch runs a list of tasks on a pool of agents and keeps a file of
// their results, from which a run that was killed can go on.
//
// The file holds one JSON object a line. It is only appended to, by one batch
// at a time. A task is done once the file has an "ok" for its id.
package batch
