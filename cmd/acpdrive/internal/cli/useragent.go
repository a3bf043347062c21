package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/agentfile"
)

// readUserAgents returns no entries if the user has no config folder.
func readUserAgents() (agentfile.File, error) {
	path, err := agentfile.Path()
	if err != nil {
		return agentfile.File{Path: fmt.Sprintf("an agents file (%v)", err)}, nil
	}
	return agentfile.Read(path)
}

// agentNames returns the built-in names, and then the user's.
func agentNames(file agentfile.File) []string {
	names := presetNames()
	for _, name := range file.Names() {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func completeAgents(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	file, _ := readUserAgents() // running the command will tell what is wrong
	return agentNames(file), cobra.ShellCompDirectiveNoFileComp
}

// resolveAgent finds what --agent names. An agent of the user's may bring
// defaults for the other flags of cmd.
func (f *processFlags) resolveAgent(cmd *cobra.Command) error {
	if f.agentName = strings.ToLower(f.agentName); f.agentName == "" {
		return nil
	}
	file, err := readUserAgents()
	if err != nil {
		return &codedError{exitUsage, err}
	}
	f.agentsSkipped = file.Skipped
	entry, err := file.Agent(f.agentName)
	if slices.Contains(presetNames(), f.agentName) {
		f.agent = f.agentName
	}
	switch {
	case err != nil:
		return &codedError{exitUsage, err}
	case f.agent == "" && file.Skipped != nil:
		return usagef("--agent %q: %w", f.agentName, file.Skipped)
	case entry == nil && f.agent == "":
		return usagef("--agent %q: choose one of %s, or define it in %s", f.agentName, strings.Join(agentNames(file), ", "), file.Path)
	case entry == nil:
		return nil
	case entry.Base != "" && !slices.Contains(presetNames(), entry.Base):
		err = fmt.Errorf(`give a "command", or an "agent" that is one of %s`, strings.Join(presetNames(), ", "))
	default:
		f.agent, f.userCommand = cmp.Or(entry.Base, f.agent), entry.Command
		err = applyDefaults(cmd, entry.Flags)
	}
	if err != nil {
		return usagef("%s: agent %q: %w", file.Path, f.agentName, err)
	}
	return nil
}

// applyDefaults sets the flags that the command line has not. The values of a
// repeatable flag go before the command line's. One list of defaults serves
// all commands, so a flag that only another command has is skipped.
func applyDefaults(cmd *cobra.Command, defaults []string) error {
	known := pflag.NewFlagSet("", pflag.ContinueOnError)
	known.SetOutput(io.Discard)
	known.AddFlagSet(cmd.Flags())
	for _, other := range cmd.Root().Commands() {
		known.AddFlagSet(other.Flags())
	}
	given, lists := map[string]bool{}, map[pflag.SliceValue][]string{}
	cmd.Flags().Visit(func(flag *pflag.Flag) { given[flag.Name] = true })
	err := known.ParseAll(defaults, func(flag *pflag.Flag, value string) error {
		list, repeatable := flag.Value.(pflag.SliceValue)
		switch {
		case flag.Name == "agent":
			return errors.New(`use the key "agent" in place of --agent`)
		case cmd.Flags().Lookup(flag.Name) == nil, given[flag.Name] && !repeatable:
			return nil
		case flag.Name == "format" && cmd.Name() != "run": // its values differ between commands
			return nil
		}
		if _, saved := lists[list]; repeatable && !saved {
			lists[list] = list.GetSlice()
			_ = list.Replace([]string{}) // lists of strings take anything
		}
		return cmd.Flags().Set(flag.Name, value)
	})
	for list, values := range lists {
		_ = list.Replace(append(list.GetSlice(), values...))
	}
	if err == nil && known.NArg() > 0 {
		err = errors.New(`"flags" holds a word that is neither a flag nor its value`)
	}
	if err != nil {
		return fmt.Errorf(`%w (give each flag and each value as a string of its own)`, err)
	}
	return refuseEmpty(cmd)
}
