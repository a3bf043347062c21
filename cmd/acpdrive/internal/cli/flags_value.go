package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// A choice is a flag's value that is one of a list, in any letter case.
type choice struct {
	value   *string
	allowed []string
}

// choiceFlag defines a flag whose values are checked and completed. Its
// default is what value holds.
func choiceFlag(cmd *cobra.Command, value *string, name, usage string, allowed ...string) {
	cmd.Flags().Var(choice{value, allowed}, name, usage)
	complete(cmd, name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c choice) Set(text string) error {
	if *c.value = strings.ToLower(text); !slices.Contains(c.allowed, *c.value) {
		return fmt.Errorf("choose one of %s", strings.Join(c.allowed, ", "))
	}
	return nil
}

const formatText, formatJSON = "text", "json"

func formatFlag(cmd *cobra.Command, format *string) {
	*format = formatText
	choiceFlag(cmd, format, "format", "the `kind` of output: text or json", formatText, formatJSON)
}

// A duration is a flag's value that is not negative.
type duration time.Duration

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0" // the one spelling that the help does not show as a default
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return errors.New("give a duration such as 500ms, 30s or 1h30m")
	}
	*d = duration(parsed)
	return nil
}

// A grace is a duration for the library, to which zero means its default.
type grace struct{ duration }

func (g *grace) Set(text string) error {
	err := g.duration.Set(text)
	g.duration = max(g.duration, 1)
	return err
}

func complete(cmd *cobra.Command, flag string, values cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, values); err != nil {
		panic(err) // no such flag
	}
}

var (
	completeFiles = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	completeDirs  = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
)
