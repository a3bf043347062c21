package driver

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/teardown"
)

// A PoolConfig describes a pool. The zero value has four slots, and starts a
// fresh agent for each task when the task asks for it.
type PoolConfig struct {
	// Size is the most agents that exist at once, those being started or torn
	// down included. Zero means 4, or Warm if that is more.
	Size int
	// Warm is how many agents to keep started and idle while slots are free,
	// so that a task need not wait for a start.
	Warm int

	// MaxUses is how many tasks one agent may serve. Zero means one: no reuse.
	//
	// Between tasks the pool closes every session and checks that the agent
	// still answers. It is still one process, and keeps its login, whatever it
	// started in the background and, if it does not offer session/close, its
	// memory of the sessions. Reuse only among tasks that trust one another.
	MaxUses int
	// MaxAge is the time since its start after which an agent, a spare too, is
	// lent no more. No lease is cut short. Zero means no bound.
	MaxAge time.Duration
	// MaxIdle is how long an agent may wait for a task before it is ended. It
	// does not apply to unused spares, up to Warm of them. Zero means no bound.
	MaxIdle time.Duration

	// Confine, if set, confines each task to its own directories. It returns what
	// takes the place of [Command.Confine] for a task in dirs; [teardown.ConfineTo]
	// is the usual choice. Calls run concurrently.
	//
	// An agent cannot be confined once it runs, so each is started for its task,
	// which [Pool.Run] or [Pool.AcquireFor] must name. Warm and MaxUses cannot be
	// used with it.
	Confine func(dirs ...string) teardown.Confinement

	// Options configure every agent, so its hooks are called for several at
	// once. Writes to Stderr take turns. Each agent gets a transcript of its
	// own: a Record of "run.jsonl" is taken to mean "run-*.jsonl".
	Options Options
}

func (c PoolConfig) prepare() (PoolConfig, error) {
	if err := cmp.Or(notNegative("Size", c.Size), notNegative("Warm", c.Warm), notNegative("MaxUses", c.MaxUses),
		notNegative("MaxAge", c.MaxAge), notNegative("MaxIdle", c.MaxIdle)); err != nil {
		return c, err
	}
	c.Size, c.MaxUses = cmp.Or(c.Size, max(c.Warm, 4)), max(c.MaxUses, 1)
	if c.Warm > c.Size {
		return c, fmt.Errorf("%d warm spares do not fit in %d slots", c.Warm, c.Size)
	}
	if c.Confine != nil && (c.Warm > 0 || c.MaxUses > 1) {
		return c, errors.New("with Confine each agent is started for one task, so there can be no warm spares and no reuse")
	}
	if c.Confine != nil && c.Options.Remote != nil {
		return c, errRemoteConfined
	}
	if _, err := c.Options.mountTable(); err != nil {
		return c, err
	}
	c.Options.Logger = safeLogger(c.Options.Logger)
	c.Options.Record = recordPattern(c.Options.Record)
	if c.Options.Stderr != nil {
		c.Options.Stderr = &sharedWriter{w: c.Options.Stderr}
	}
	return c, nil
}

func notNegative[T int | time.Duration](field string, value T) error {
	if value < 0 {
		return fmt.Errorf("%s is negative: %v", field, value)
	}
	return nil
}

// recordPattern returns a name under which no two agents share a file.
func recordPattern(path string) string {
	if path == "" || strings.Contains(filepath.Base(path), "*") {
		return path
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return path // a device has nothing to overwrite, and a directory is an error
	}
	ext := filepath.Ext(path)
	return strings.TrimSuffix(path, ext) + "-*" + ext
}

type sharedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *sharedWriter) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(b)
}
