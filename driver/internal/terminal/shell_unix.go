//go:build unix

package terminal

import "github.com/acpdrive/acpdrive/teardown"

func systemShell() string { return "/bin/sh" }

// defaultPath is what execvp searches when PATH is not set.
func defaultPath() string { return "/bin:/usr/bin" }

func shellArgs(_, line string) []string { return []string{"-c", line} }

func adaptToShell(cmd teardown.Command) (teardown.Command, error) { return cmd, nil }
