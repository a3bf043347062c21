package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// proseMark hides an argument's leading dash from the flag parser. No argument
// can hold it.
const proseMark = "\x00"

// markProse marks the arguments that begin with a dash and yet are no flags, as
// a Markdown list does: those with a space in what would be the flag's name.
func markProse(flags *pflag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, _ := strings.Cut(args[i], "=")
		space := strings.IndexFunc(name, unicode.IsSpace)
		if space >= 0 {
			name = name[:space]
		}
		switch flag := flags.Lookup(strings.TrimPrefix(name, "--")); {
		case !strings.HasPrefix(name, "-"):
		case flag == nil && space >= 0:
			args[i] = proseMark + args[i]
		case flag != nil && flag.NoOptDefVal == "" && args[i] == name:
			i++ // its value
		}
	}
	return args
}

// refuseEmpty keeps a variable that is not set, as in --resume "$ID", from
// standing for the flag's default.
func refuseEmpty(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

// splitAtDash returns the arguments before "--", and the agent's command after it.
func splitAtDash(cmd *cobra.Command, args []string) (own, command []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}
