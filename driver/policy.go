package driver

import (
	"context"
	"slices"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/hooks"
	"github.com/acpdrive/acpdrive/driver/internal/pathrule"
)

// A Policy decides requests for permission. Calls run concurrently, and may
// wait, for instance for a person; the context ends when the answer is no
// longer wanted. An error or a panic refuses, and is logged and reported
// in the [EventPermission].
//
// A policy is not a sandbox. It sees only what the agent chooses to ask about,
// in the agent's own words, and the agent can do whatever its process can.
type Policy func(context.Context, PermissionRequest) (Decision, error)

func (p Policy) decide(ctx context.Context, r PermissionRequest) (Decision, error) {
	if p == nil {
		return Decision{}, nil
	}
	return p(ctx, r)
}

// AllowAll allows every tool call, once each.
func AllowAll() Policy {
	return func(context.Context, PermissionRequest) (Decision, error) { return Allow(), nil }
}

// AllowKinds allows tool calls of these kinds. It has no opinion on others, or on
// a question about no call.
func AllowKinds(kinds ...acp.ToolKind) Policy { return onKinds(Allow(), kinds) }

// RejectKinds refuses tool calls of these kinds, and has no opinion on others. A
// question about a command that has no call counts as one to execute.
func RejectKinds(kinds ...acp.ToolKind) Policy { return onKinds(Reject(), kinds) }

func onKinds(d Decision, kinds []acp.ToolKind) Policy {
	return func(_ context.Context, r PermissionRequest) (Decision, error) {
		kind := r.ToolCall.Kind
		if kind == "" && !d.Allows() && r.ToolCall.Command != "" {
			kind = acp.ToolExecute
		}
		if kind != "" && slices.Contains(kinds, kind) {
			return d, nil
		}
		return Decision{}, nil
	}
}

// FirstOf takes the decision of the first policy that has an opinion.
func FirstOf(policies ...Policy) Policy {
	return func(ctx context.Context, r PermissionRequest) (Decision, error) {
		for _, p := range policies {
			if d, err := p.decide(ctx, r); err != nil || d.Kind != "" {
				return d, err
			}
		}
		return Decision{}, nil
	}
}

// AllOf allows what every policy allows, for no longer than the strictest
// does. It asks them in order, and takes the answer of the first that does not
// allow. With no policies it has no opinion.
func AllOf(policies ...Policy) Policy {
	return func(ctx context.Context, r PermissionRequest) (all Decision, _ error) {
		for _, p := range policies {
			d, err := p.decide(ctx, r)
			if err != nil || !d.Allows() {
				return d, err
			}
			if all.Kind != acp.AllowOnce {
				all = d
			}
		}
		return all, nil
	}
}

// Ask puts the question to ask, which stands for a person or anything else
// that may be slow, and refuses if no answer comes in time. The context that
// ask is given ends then. A timeout of zero waits as long as the agent.
func Ask(timeout time.Duration, ask Policy) Policy {
	if timeout <= 0 {
		return ask
	}
	type answer struct {
		decision Decision
		err      error
	}
	return func(outer context.Context, r PermissionRequest) (Decision, error) {
		ctx, cancel := context.WithTimeout(outer, timeout)
		defer cancel()
		answered := make(chan answer, 1)
		go func() {
			a, returned := answer{Reject(), nil}, false
			defer func() {
				if !returned {
					a.err = hooks.Recovered(recover())
				}
				answered <- a
			}()
			a.decision, a.err = ask.decide(ctx, r)
			returned = true
		}()
		select {
		case a := <-answered:
			if ctx.Err() == nil {
				return a.decision, a.err
			}
		case <-ctx.Done():
		}
		return Reject(), outer.Err()
	}
}

// AllowPaths allows a tool call if it names at least one path, in its locations
// and diffs, and every path that it names is inside dirs. It has no opinion on
// other calls. It never allows:
//   - a call that executes, fetches or switches modes, because where such a call
//     takes place says nothing of what it does;
//   - a call with content other than blocks and diffs, which may name more paths.
//
// Relative dirs start from the session's directory, and no dirs mean all the
// session's. Links are resolved, also on the way to a file that does not exist.
// A checkout can bring links, so a dir allows nothing if it is spelled inside the
// session's directories but a link leads it out of them.
//
// For a [Remote] agent the dirs are ours, and only paths in a mount can be placed.
func AllowPaths(dirs ...string) Policy { return onPaths(Allow(), pathrule.Allows, dirs) }

// RejectPaths refuses a tool call of any kind that names a path inside dirs,
// deletes or moves a directory above one, or names a path that cannot be placed,
// such as "~/x" or that of a diff in an unknown form. It has no opinion on
// others, so put it first in a [FirstOf]. The dirs are as for [AllowPaths], but
// count wherever they lead, and may be files.
func RejectPaths(dirs ...string) Policy { return onPaths(Reject(), pathrule.Touches, dirs) }

func onPaths(d Decision, rule func(pathrule.Session, []string, *acp.ToolCall) (bool, error), dirs []string) Policy {
	dirs = slices.Clone(dirs)
	return func(_ context.Context, r PermissionRequest) (Decision, error) {
		if holds, err := rule(r.Session.pathRules(), dirs, &r.ToolCall.ToolCall); !holds {
			return Decision{}, err
		}
		return d, nil
	}
}
