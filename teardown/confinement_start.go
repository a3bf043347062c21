package teardown

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/acpdrive/acpdrive/teardown/internal/confine"
	"github.com/acpdrive/acpdrive/teardown/internal/landlock"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// enforceable returns the kernel's Landlock ABI, and what it lacks for rules.
func (s *system) enforceable(rules confine.Rules) (abi int, missing error) {
	abi, err := s.landlockABI()
	if err != nil {
		return 0, err
	}
	return abi, rules.Missing(abi)
}

// resolve finds and checks the folders that c names.
func (c Confinement) resolve(opts Options) (confine.Folders, error) {
	request := confine.Request{Rules: c.rules(), Writable: c.Writable, Readable: c.Readable, Protected: c.Protected, Resolved: c.resolved}
	if err := request.Check(); err != nil {
		return confine.Folders{}, fmt.Errorf("confine: %w", err)
	}
	if request.Rules == (confine.Rules{}) {
		return confine.Folders{}, nil
	}
	if opts.StateDir != "" {
		request.Protected = append(slices.Clone(request.Protected), opts.StateDir)
	}
	folders, err := confine.Resolve(request)
	if err != nil {
		return confine.Folders{}, fmt.Errorf("confine: %w", err)
	}
	return folders, nil
}

// startConfined has start start l under c.
func (s *system) startConfined(c Confinement, l proc.Spec, m proc.Marker, opts Options, start func(proc.Spec) (*Process, error)) (*Process, error) {
	folders, err := c.resolve(opts)
	if err != nil {
		return nil, err
	}
	if c.rules() == (confine.Rules{}) {
		return start(l)
	}
	abi, missing := s.enforceable(c.rules())
	if missing != nil && !c.BestEffort {
		return nil, fmt.Errorf("%w: %w", ErrCannotConfine, missing)
	}
	p, err := c.startUnder(abi, folders, l, m, start)
	if _, lacks := errors.AsType[*keeperLacksError](err); lacks {
		if !c.BestEffort {
			return nil, fmt.Errorf("%w: %w", ErrCannotConfine, err)
		}
		missing = err
		p, err = c.startUnder(0, folders, l, m, start)
	}
	if err != nil {
		return nil, err
	}
	if missing != nil {
		p.confined.Warnings = append(p.confined.Warnings, "not all rules are in force: "+missing.Error())
	}
	if !c.resolved { // else the first tree has warned
		for _, warning := range p.confined.Warnings {
			opts.Logger.Warn("confinement: "+warning, "pid", p.pid)
		}
	}
	return p, nil
}

// startUnder starts l with as much of c as that Landlock ABI has.
func (c Confinement) startUnder(abi int, folders confine.Folders, l proc.Spec, m proc.Marker, start func(proc.Spec) (*Process, error)) (p *Process, err error) {
	c.Writable, c.Readable, c.Protected, c.resolved = folders.Writable, folders.Readable, slices.Clone(c.Protected), true
	whole := c.rules().And(confine.Offered(abi))
	confined := &Confined{Signals: whole.Signals, Writes: whole.Writes, Reads: whole.Reads, Warnings: folders.Warnings}
	if (c.Writes || c.Reads) && abi >= landlock.ABIRefer {
		if c.tempDir == "" {
			if c.tempDir, err = confine.TempPath(m); err != nil {
				return nil, fmt.Errorf("confine: %w", err)
			}
			l.TempDir = c.tempDir
		}
		confined.Writable, confined.Readable, confined.TempDir = folders.Writable, folders.Readable, c.tempDir
		folders.Writable = append(slices.Clone(folders.Writable), c.tempDir)
		l.Env = confine.Environ(l.Env, c.tempDir, folders.Writable)
	}
	if l.Rules = confine.Ruleset(c.rules(), abi, folders, l.Env); l.Rules != nil {
		if err := l.Rules.CheckAttr(l.Attr); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrCannotConfine, err)
		}
	}
	if p, err = start(l); err != nil {
		// A keeper that died during the start may have made the folder.
		return nil, joinIfAny(err, confine.RemoveTemp(l.TempDir, m))
	}
	p.confinement, p.confined = c, confined
	return p, nil
}

func joinIfAny(err, more error) error {
	if more == nil {
		return err
	}
	return errors.Join(err, more)
}

// A tempFolder is a tree's own temporary folder. The zero value is none.
type tempFolder struct {
	path   string
	marker proc.Marker
	log    *slog.Logger
	left   error // why it could not be removed
}

func newTempFolder(l proc.Spec, m proc.Marker, opts Options) tempFolder {
	return tempFolder{path: l.TempDir, marker: m, log: opts.Logger}
}

// remove reports whether the folder is gone. It warns only of the first failure.
func (t *tempFolder) remove() bool {
	if t.left == nil {
		if t.left = confine.RemoveTemp(t.path, t.marker); t.left != nil {
			t.log.Warn("confinement: " + t.left.Error())
		}
	}
	return t.left == nil
}
