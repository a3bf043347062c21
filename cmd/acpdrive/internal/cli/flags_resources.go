package cli

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpdrive/acpdrive/internal/bytesize"
	"github.com/acpdrive/acpdrive/teardown"
)

// resourceFlags bound what a process tree uses. They need no agent.
type resourceFlags struct{ limits teardown.Limits }

func (f *resourceFlags) define(cmd *cobra.Command) {
	groupLimits.define(cmd, func(flags *pflag.FlagSet) {
		flags.Var((*memorySize)(&f.limits.MemoryBytes), "max-memory", "past this `size`, kill the largest process")
		flags.Var((*processCount)(&f.limits.Processes), "max-processes", "past this `number` of processes, end them all")
		flags.StringVar(&f.limits.Cgroup, "cgroup", "", "make a cgroup in this cgroup v2 `folder`")
	})
	complete(cmd, "cgroup", completeDirs)
}

// A memorySize is a flag's value in bytes. Zero means no limit.
type memorySize int64

func (m *memorySize) Type() string { return "size" }

func (m *memorySize) String() string {
	if *m == 0 {
		return "0" // the one spelling that the help does not show as a default
	}
	return bytesize.Format(int64(*m))
}

func (m *memorySize) Set(text string) error {
	n, err := bytesize.Parse(text)
	if n > 0 && n < 1<<20 {
		return errors.New("no program fits in under 1MiB: give a unit, as in 512MiB or 2GiB")
	}
	*m = memorySize(n)
	return err
}

// A processCount is a flag's value. Zero means no limit.
type processCount int

func (c *processCount) Type() string   { return "number" }
func (c *processCount) String() string { return strconv.Itoa(int(*c)) }

func (c *processCount) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return errors.New("give a whole number such as 200, or 0 for no limit")
	}
	*c = processCount(n)
	return nil
}
