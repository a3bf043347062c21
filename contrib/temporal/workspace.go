package acptemporal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/sdk/activity"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// A claim keeps other attempts out of a workspace. It is a lock, which the
// kernel drops when a worker dies, and a file, which then stays behind to say
// that the worker's agent may still be running.
type claim struct {
	lock *flock.Flock
	name string // of its files, without the extension
	task string // the same for all attempts of one task, and for no other
	own  claimRecord
}

// claimRecord is the content of a claim's file.
type claimRecord struct {
	Version int `json:"version"`
	// StateDir holds the receipts of the worker's trees. Empty means none.
	StateDir string `json:"stateDir,omitempty"`
	// Ladder is the longest that the worker's keepers take to end a tree.
	Ladder time.Duration `json:"ladderNanoseconds"`
	// PID is the agent's process, once there is one.
	PID int `json:"pid,omitzero"`
	// NotEnded is the task whose attempt is over, and may have left a process.
	NotEnded string `json:"notEnded,omitempty"`
}

// claimWorkspace waits until no earlier attempt is at work in the agent's
// directory, and then keeps later ones out until release.
func claimWorkspace(ctx context.Context, agent Agent) (*claim, error) {
	c, err := newClaim(activity.GetInfo(ctx), agent, agent.Pool.Config().Options.Remote)
	if err == nil {
		err = c.acquire(ctx)
	}
	if err == nil {
		if err = c.takeOver(ctx, agent.Pool.Config().Options.Teardown); err != nil {
			_ = c.lock.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("wait until %s is free: %w", agent.Session.Dir, err)
	}
	return c, nil
}

// identify returns one name for all spellings of a session's directory, and reports
// whether that is a folder of this machine.
func identify(dir string, remote *driver.Remote) (name string, local bool, err error) {
	if theirs, marked := strings.CutPrefix(dir, "remote:"); remote != nil && (marked || len(remote.Mounts) == 0) {
		return "remote:" + path.Clean(theirs), false, nil
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", false, err
	}
	// The directory of a connected agent need not exist on this machine.
	resolved, err := filepath.EvalSymlinks(dir)
	return cmp.Or(resolved, dir), err == nil, nil
}

func newClaim(info activity.Info, agent Agent, remote *driver.Remote) (*claim, error) {
	dir, local, err := identify(agent.Session.Dir, remote)
	if err != nil {
		return nil, err
	}
	key := dir
	if !agent.Exclusive {
		key = fmt.Sprintf("%q", []string{key, info.Namespace, info.WorkflowExecution.ID, info.ActivityID})
	}
	folder := filepath.Join(os.TempDir(), fmt.Sprint("acpdrive-workspaces-", os.Getuid()))
	name := filepath.Join(folder, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
	c := &claim{lock: flock.New(name + ".lock"), name: name, task: info.WorkflowExecution.RunID + " " + info.ActivityID}
	if local && agent.Exclusive && runtime.GOOS != "windows" {
		// A lock on the directory itself holds across users and containers too.
		c.lock = flock.New(dir, flock.SetFlag(os.O_RDONLY))
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	return c, checkPrivate(folder)
}

// acquire takes the lock. It tries again if the last holder removed the lock's
// file in the meantime.
func (c *claim) acquire(ctx context.Context) error {
	for {
		if _, err := c.lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
			return err
		}
		held, _ := c.lock.Stat()
		named, err := os.Stat(c.lock.Path())
		if err == nil && os.SameFile(held, named) {
			return nil
		}
		_ = c.lock.Close()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
}

// takeOver waits for what a dead worker left, and records this worker.
func (c *claim) takeOver(ctx context.Context, opts teardown.Options) error {
	switch text, err := os.ReadFile(c.file()); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case len(text) > 0: // empty if the worker died before it had an agent
		var old claimRecord
		if err := json.Unmarshal(text, &old); err != nil {
			return fmt.Errorf("%s: %w", c.file(), err)
		}
		switch old.NotEnded {
		case "":
			err = old.awaitTrees(ctx)
		case c.task: // the server gave up on that attempt, and did not hear how it ended
			err = fmt.Errorf("an earlier attempt's agent may still run: %w", teardown.ErrUnverified)
		}
		if err != nil {
			return fmt.Errorf("%w (claim %s)", err, c.file())
		}
	}
	c.own = claimRecord{Version: 1, Ladder: longestLadder(opts)}
	if opts.StateDir != "" {
		var err error
		if c.own.StateDir, err = filepath.Abs(opts.StateDir); err != nil {
			return err
		}
	}
	return c.write()
}

// recordAgent notes the agent's process, for when this worker dies.
func (c *claim) recordAgent(pid int) error {
	c.own.PID = pid
	return c.write()
}

func (c *claim) write() error {
	text, _ := json.Marshal(c.own) // strings and numbers only
	return os.WriteFile(c.file(), text, 0o600)
}

// longestLadder adds up the waits of opts, with package teardown's defaults.
func longestLadder(opts teardown.Options) time.Duration {
	return max(cmp.Or(opts.ExitGrace, 3*time.Second), 0) + max(cmp.Or(opts.TermGrace, 5*time.Second), 0) + cmp.Or(max(opts.KillWait, 0), 5*time.Second)
}

// awaitTrees returns when the trees of the dead worker that wrote r are gone.
func (r claimRecord) awaitTrees(ctx context.Context) error {
	if r.StateDir == "" {
		activity.GetLogger(ctx).Warn("A worker died in this workspace. Its pool had no Teardown.StateDir, so what its agent started cannot be seen.", "Waiting", r.Ladder)
		select {
		case <-time.After(r.Ladder):
		case <-ctx.Done():
			return ctx.Err()
		}
		if exists(r.PID) {
			return fmt.Errorf("an agent of a dead worker may still run: process %d exists", r.PID)
		}
		return nil
	}
	findings, err := teardown.Reap(ctx, r.StateDir, &teardown.ReapOptions{Wait: true})
	return cmp.Or(errors.Join(err, notSeenToEnd(findings)), ctx.Err())
}

func notSeenToEnd(findings []teardown.Finding) (err error) {
	for _, f := range findings {
		if f.Verdict == teardown.VerdictFailure {
			err = errors.Join(err, fmt.Errorf("an agent of a dead worker may still run: %s (receipt %q)", f.Diagnostic, f.Receipt))
		} else if f.Report != nil && f.Report.Unverified != "" {
			err = errors.Join(err, fmt.Errorf("an agent of a dead worker: %w: %s", teardown.ErrUnverified, f.Report.Unverified))
		}
	}
	return err
}

func (c *claim) file() string { return c.name + ".json" }

// release ends the claim of an attempt whose error is err. If that says that a
// process may be left, the file stays to keep the task's retries out.
//
// It ignores errors: a file that stays unchanged makes the next attempt look for
// the trees of a dead worker.
func (c *claim) release(err error) {
	if kind, _ := classify(err); kind == notEnded {
		c.own.NotEnded = c.task
		_ = c.write()
	} else {
		_ = os.Remove(c.file())
	}
	_ = os.Remove(c.name + ".lock")
	_ = c.lock.Close()
}
