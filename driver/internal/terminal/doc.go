// Package terminal runs a command under package teardown, with no input, and
// keeps the end of its output.
package terminal
