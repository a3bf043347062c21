package teardown

import (
	"errors"
	"fmt"
	"slices"

	"github.com/acpdrive/acpdrive/teardown/internal/confine"
)

// ErrCannotConfine is matched by the error of a start whose [Confinement] this
// system, or the keeper, cannot enforce. Nothing has been started.
var ErrCannotConfine = errors.New("cannot confine")

// A Confinement limits what a tree can do to the machine around it. The zero
// value limits nothing. It needs Linux's Landlock, and no privilege.
//
// It stops accidents, not attacks: the network stays open, and so does any
// socket that exists, such as Docker's. Under any rule, set-user-ID programs
// such as sudo gain no rights. docs/containment.md has the details.
type Confinement struct {
	// Signals lets the tree signal only its own processes.
	Signals bool

	// Writes lets the tree write only in Writable, in a temporary folder of its
	// own that TMPDIR names, and to ordinary devices such as /dev/null. The
	// temporary folder is removed at teardown.
	//
	// Two shared places stay writable, since the kernel cannot divide them: the
	// plain files in /dev/shm, for POSIX semaphores, and the user's terminals in
	// /dev/pts, for new pseudo-terminals.
	Writes bool

	// Reads lets the tree read only where it may write, in Readable and in the
	// system's folders, such as /usr and /etc. Its program must be in one of those.
	Reads bool

	// Writable and Readable name folders, with all that is below them, or single
	// files. Each must exist. A relative path starts from the host's directory.
	// Readable needs Reads, and Writable needs Writes or Reads.
	//
	// A folder that is a linked git worktree brings with it the parts of its
	// repository that a commit writes, if the repository confirms the worktree.
	Writable, Readable []string

	// Protected names paths that must stay closed under Writes, and need not
	// exist. The kernel cannot close part of an open folder, so Start fails if a
	// writable folder holds one. Options.StateDir is always protected.
	Protected []string

	// BestEffort starts the tree with as much of the rules as can be enforced,
	// which may be nothing, where Start would fail with [ErrCannotConfine].
	// A warning says what is missing.
	BestEffort bool

	// These are set by Process.Confinement.
	resolved bool
	tempDir  string
}

// ConfineTo returns the usual confinement: the tree signals only its own
// processes, and writes only in dirs.
func ConfineTo(dirs ...string) Confinement {
	return Confinement{Signals: true, Writes: true, Writable: slices.Clone(dirs)}
}

// Equal reports whether c and other have the same rules and name the same paths in
// the same order. With it, go-cmp can compare the commands that hold them.
func (c Confinement) Equal(other Confinement) bool {
	return c.rules() == other.rules() && c.BestEffort == other.BestEffort && c.resolved == other.resolved && c.tempDir == other.tempDir &&
		slices.Equal(c.Writable, other.Writable) && slices.Equal(c.Readable, other.Readable) && slices.Equal(c.Protected, other.Protected)
}

// CheckFolders returns the error that [Start] would give, with the same opts, for
// the folders that c names. It lets a caller tell one task's bad directory from
// a program that cannot start at all.
func (c Confinement) CheckFolders(opts *Options) error {
	_, err := c.resolve(opts.withDefaults())
	return err
}

func (c Confinement) rules() confine.Rules {
	return confine.Rules{Signals: c.Signals, Writes: c.Writes, Reads: c.Reads}
}

// Confined says what confinement a tree is under.
type Confined struct {
	// Signals, Writes and Reads say which rules are in force, with no part missing.
	Signals bool `json:"signals"`
	Writes  bool `json:"writes"`
	Reads   bool `json:"reads"`
	// Writable and Readable are the folders that the rules leave open, with links
	// resolved and git's folders added. Devices and the system's are not listed.
	Writable []string `json:"writable,omitempty"`
	Readable []string `json:"readable,omitempty"`
	// TempDir is the tree's temporary folder, if it has one.
	TempDir string `json:"tempDir,omitempty"`
	// Warnings say what best effort left out, which .git files granted nothing,
	// which folders lie in /dev/shm, and whether TempDir could not be removed.
	// Options.Logger gets them too.
	Warnings []string `json:"warnings,omitempty"`
}

// Confined returns what is in force, or nil if Command.Confine had no rule.
func (p *Process) Confined() *Confined {
	if p.confined == nil {
		return nil
	}
	c := *p.confined
	c.Writable, c.Readable, c.Warnings = slices.Clone(c.Writable), slices.Clone(c.Readable), slices.Clone(c.Warnings)
	if isClosed(p.done) && p.temp.left != nil {
		c.Warnings = append(c.Warnings, p.temp.left.Error())
	}
	return &c
}

// Confinement returns the confinement for a tree that is to work beside p. It has
// the rules that p asked for, and the folders as they were resolved at p's start,
// so nothing that p has done since can widen it. The two trees share p's
// temporary folder, which still goes with p. Neither can signal the other.
func (p *Process) Confinement() Confinement {
	c := p.confinement
	c.Writable, c.Readable, c.Protected = slices.Clone(c.Writable), slices.Clone(c.Readable), slices.Clone(c.Protected)
	return c
}

// ConfinementSupport says which rules of a [Confinement] can be enforced.
type ConfinementSupport struct {
	Signals bool `json:"signals"`
	Writes  bool `json:"writes"`
	Reads   bool `json:"reads"`
	// Missing says why a rule cannot be. It is empty if all can.
	Missing string `json:"missing,omitempty"`
}

// SupportedConfinement returns the rules that [Start] can enforce with opts, which
// may be nil. If opts names a keeper, that program is run and asked; the error is
// for a keeper that gives no answer.
func SupportedConfinement(opts *Options) (ConfinementSupport, error) {
	all := confine.Rules{Signals: true, Writes: true, Reads: true}
	abi, missing := native.enforceable(all)
	if o := opts.withDefaults(); abi > 0 && o.KeeperPath != "" {
		err := native.askKeeper(o, featureConfine)
		if _, lacks := errors.AsType[*keeperLacksError](err); lacks {
			abi, missing = 0, err
		} else if err != nil {
			return ConfinementSupport{}, fmt.Errorf("ask what can be confined: %w", err)
		}
	}
	offered := confine.Offered(abi)
	support := ConfinementSupport{Signals: offered.Signals, Writes: offered.Writes, Reads: offered.Reads}
	if missing != nil {
		support.Missing = missing.Error()
	}
	return support, nil
}
