package driver

import (
	"context"
	"fmt"

	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// Fork opens a new session that starts with this one's history. From then on
// neither learns from the other, but they share the files on disk. It needs
// [Capabilities.ForkSession], and fails with [ErrBusy] during a turn.
//
// The fork has this session's directories, mode, model and options, as after
// [Agent.RestoreSession]. All else comes from cfg, including the policy and the
// MCP servers. Some agents replay the history to [SessionConfig.OnUpdate], marked
// as such. A replay over [Options.MaxQueueBytes] fails with [ErrOverflow].
func (s *Session) Fork(ctx context.Context, cfg SessionConfig) (*Session, error) {
	a := s.agent
	if !a.Capabilities().ForkSession {
		return nil, unsupported(ext.MethodFork)
	}
	s.mu.Lock()
	err := s.err
	if err == nil && s.turn != nil {
		err = ErrBusy
	}
	s.mu.Unlock()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ext.MethodFork, err)
	}
	return s.bookmark().open(ctx, cfg, func(config SessionConfig) (*Session, error) {
		cfg, err := a.prepare(config)
		if err == nil {
			err = a.checkSharedServers(cfg, s)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ext.MethodFork, err)
		}
		fork := a.newSession(cfg, OriginForked)
		fork.replaying = true // OpenCode replays under the new id, before it answers
		if err := fork.create(ctx, ext.MethodFork, a.storedRequest(ctx, ext.MethodFork, s.id, cfg)); err != nil {
			return nil, a.markIfMissing(ctx, err, s.id, s.cfg.Dir)
		}
		return fork.configure(ctx)
	})
}
