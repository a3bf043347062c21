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
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/sdk/activity"

	"github.com/acpdrive/acpdrive/teardown"
)

// A claim keeps other attempts out of a workspace. It is a lock, which the
// kernel drops when a worker dies, and a file, which then stays behind to say
// that the worker's agent may still be running.
type claim struct {
	lock *flock.Flock
	name string // of its files, without the extension
}

// claimRecord is the content of a claim's file.
type claimRecord struct {
	Version int `json:"version"`
	// StateDir holds the receipts of the worker's trees. Empty means none.
	StateDir string `json:"stateDir,omitempty"`
	// Ladder is the longest that the worker's keepers take to end a tree.
	Ladder time.Duration `json:"ladderNanoseconds"`
}

// claimWorkspace waits until no earlier attempt is at work in the agent's
// directory, and then keeps later ones out until release.
func claimWorkspace(ctx context.Context, agent Agent) (*claim, error) {
	c, err := newClaim(activity.GetInfo(ctx), agent)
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

func newClaim(info activity.Info, agent Agent) (*claim, error) {
	dir, err := filepath.Abs(agent.Session.Dir)
	if err != nil {
		return nil, err
	}
	// The directory of a connected agent need not exist on this machine.
	resolved, err := filepath.EvalSymlinks(dir)
	local, key := err == nil, cmp.Or(resolved, dir)
	if agent.Shared {
		key = fmt.Sprintf("%q", []string{key, info.Namespace, info.WorkflowExecution.ID, info.ActivityID})
	}
	folder := filepath.Join(os.TempDir(), fmt.Sprint("acpdrive-workspaces-", os.Getuid()))
	name := filepath.Join(folder, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
	c := &claim{lock: flock.New(name + ".lock"), name: name}
	if local && !agent.Shared && runtime.GOOS != "windows" {
		// A lock on the directory itself holds across users and containers too.
		c.lock = flock.New(resolved, flock.SetFlag(os.O_RDONLY))
	}
	return c, os.MkdirAll(folder, 0o700)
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
		if err := old.awaitTrees(ctx); err != nil {
			return err
		}
	}
	own := claimRecord{Version: 1, Ladder: longestLadder(opts)}
	if opts.StateDir != "" {
		var err error
		if own.StateDir, err = filepath.Abs(opts.StateDir); err != nil {
			return err
		}
	}
	text, _ := json.Marshal(own) // strings and numbers only
	return os.WriteFile(c.file(), text, 0o600)
}

// longestLadder adds up the waits of opts, with package teardown's defaults.
func longestLadder(opts teardown.Options) time.Duration {
	return max(cmp.Or(opts.ExitGrace, 3*time.Second), 0) + max(cmp.Or(opts.TermGrace, 5*time.Second), 0) + cmp.Or(max(opts.KillWait, 0), 5*time.Second)
}

// awaitTrees returns when the trees of the dead worker that wrote r are gone.
func (r claimRecord) awaitTrees(ctx context.Context) error {
	if r.StateDir == "" {
		activity.GetLogger(ctx).Warn("A worker died in this workspace. Its pool had no Teardown.StateDir, so the end of its agent cannot be seen.", "Waiting", r.Ladder)
		select {
		case <-time.After(r.Ladder):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	findings, err := teardown.Reap(ctx, r.StateDir, &teardown.ReapOptions{Wait: true})
	for _, f := range findings {
		if f.Verdict == teardown.VerdictFailure {
			err = errors.Join(err, fmt.Errorf("an agent of a dead worker may still run: %s (receipt %q)", f.Diagnostic, f.Receipt))
		}
	}
	return cmp.Or(err, ctx.Err())
}

func (c *claim) file() string { return c.name + ".json" }

// release ignores errors: a file that stays only makes the next attempt look
// for trees that are gone.
func (c *claim) release() {
	_ = os.Remove(c.file())
	_ = os.Remove(c.name + ".lock")
	_ = c.lock.Close()
}
