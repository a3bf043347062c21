//go:build unix

package terminal

import "github.com/acpdrive/acpdrive/teardown"

func shell(line string) (string, []string) { return "/bin/sh", []string{"-c", line} }

func quoteForShell(cmd teardown.Command) teardown.Command { return cmd }
