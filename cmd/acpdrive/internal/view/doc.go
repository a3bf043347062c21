// Package view turns what an agent does into lines for people: its updates as
// they come, its questions with their diffs, and the verdicts on them.
package view
