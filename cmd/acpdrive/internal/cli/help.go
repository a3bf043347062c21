package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A flagGroup is a heading in a command's help.
type flagGroup string

const (
	groupCommand     flagGroup = "Flags" // the command's own, and any flag that is given no group
	groupAgent       flagGroup = "Agent"
	groupSession     flagGroup = "Session"
	groupPermissions flagGroup = "Permissions"
	groupConfinement flagGroup = "Confinement"
	groupLimits      flagGroup = "Limits"
)

// flagGroups is the order of the headings.
var flagGroups = []flagGroup{groupCommand, groupAgent, groupSession, groupPermissions, groupConfinement, groupLimits}

const groupAnnotation = "group"

// define calls add, and files the flags that add defines under the group.
func (g flagGroup) define(cmd *cobra.Command, add func(*pflag.FlagSet)) {
	flags := cmd.Flags()
	flags.SortFlags = false
	before := map[string]bool{}
	flags.VisitAll(func(flag *pflag.Flag) { before[flag.Name] = true })
	add(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		if !before[flag.Name] {
			_ = flags.SetAnnotation(flag.Name, groupAnnotation, []string{string(g)}) // the flag exists
		}
	})
}

func groupOf(flag *pflag.Flag) flagGroup {
	if names := flag.Annotations[groupAnnotation]; len(names) > 0 {
		return flagGroup(names[0])
	}
	return groupCommand
}

// useGroupedHelp makes the help of root and its commands list flags by group.
func useGroupedHelp(root *cobra.Command) {
	cobra.AddTemplateFunc("groupedFlags", groupedFlags)
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(),
		"Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}", "{{groupedFlags .}}", 1))
}

func groupedFlags(cmd *cobra.Command) string {
	var sections []string
	for _, group := range flagGroups {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.SortFlags = false
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			// Whoever reads a command's help has found --help.
			if groupOf(flag) == group && (flag.Name != "help" || !cmd.HasParent()) {
				flags.AddFlag(flag)
			}
		})
		if flags.HasAvailableFlags() {
			// pflag leaves room for a one-letter form, which only the root's flags have.
			usages := strings.ReplaceAll("\n"+flags.FlagUsages(), "\n      ", "\n  ")
			sections = append(sections, string(group)+":"+strings.TrimRight(usages, "\n"))
		}
	}
	return strings.Join(sections, "\n\n")
}
