// Package projecttest checks the repository itself: which package imports
// which, and that the docs quote real code and link to real files.
package projecttest
