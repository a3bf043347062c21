// Package integration holds the tests that cross packages, with real processes.
package integration
