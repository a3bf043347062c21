// Package cli is the acpdrive command. docs/cli.md is its manual, and its
// flags, exit codes and JSON output are kept from release to release.
package cli
