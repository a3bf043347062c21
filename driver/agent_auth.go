package driver

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// An AuthMethod is a way to authenticate that the agent offers.
type AuthMethod struct {
	ID          acp.AuthMethodID   `json:"id"`
	Name        string             `json:"name"`
	Description string             `json:"description,omitempty"`
	Type        acp.AuthMethodType `json:"type,omitempty"`
	// Args are what a terminal method adds to the agent's arguments.
	Args []string `json:"args,omitempty"`
	// Command is the whole command for a terminal method of a started agent.
	// Run it on the user's terminal; if it exits with status 0, start the
	// agent again.
	Command *Command        `json:"-"`
	Meta    json.RawMessage `json:"_meta,omitempty"`
}

// An AuthError says that the agent wants authentication, and how it can be
// given. It matches [acp.ErrAuthRequired].
type AuthError struct {
	Methods []AuthMethod
	// Err is the agent's refusal, or why authenticating failed.
	Err error
}

func (e *AuthError) Error() string {
	if len(e.Methods) == 0 {
		return e.Err.Error() + " (the agent offers no method of authentication)"
	}
	names := make([]string, len(e.Methods))
	for i, m := range e.Methods {
		if names[i] = string(m.ID); m.Command != nil {
			// The agent's own arguments may hold a secret; the method's do not.
			names[i] += fmt.Sprintf(" (in a terminal, run %s with %q added)", m.Command.Path, m.Args)
		}
	}
	return fmt.Sprintf("%v (methods: %s)", e.Err, plain.Strip(strings.Join(names, ", ")))
}

// Unwrap returns Err and [acp.ErrAuthRequired].
func (e *AuthError) Unwrap() []error { return []error{e.Err, acp.ErrAuthRequired} }

// AuthMethods returns the ways to authenticate that the agent offers. An agent may
// offer some without needing any.
func (a *Agent) AuthMethods() []AuthMethod {
	var methods []AuthMethod
	for _, o := range a.agreed.Load().Hello.AuthMethods {
		m := AuthMethod{ID: o.ID, Name: o.Name, Description: o.Description, Type: o.Type, Args: o.Args, Meta: o.Meta}
		if m.Type == acp.AuthTerminal && a.link.cmd != nil {
			m.Command = new(*a.link.cmd)
			m.Command.Args = slices.Concat(a.link.cmd.Args, m.Args)
			m.Command.Env.Set = map[string]string{}
			maps.Copy(m.Command.Env.Set, a.link.cmd.Env.Set)
			maps.Copy(m.Command.Env.Set, o.Env)
		}
		methods = append(methods, m)
	}
	return methods
}

// Authenticate authenticates with a method that the agent offers, other than
// a terminal one. If the method is refused, the error is an [*AuthError].
// A link that the agent prints meanwhile goes to [Options.OnOutput].
func (a *Agent) Authenticate(ctx context.Context, method acp.AuthMethodID) error {
	methods := a.AuthMethods()
	var err error
	switch i := slices.IndexFunc(methods, func(m AuthMethod) bool { return m.ID == method }); {
	case i < 0:
		err = unsupported(fmt.Sprintf("authentication by %q", method))
	case methods[i].Type == acp.AuthTerminal:
		err = fmt.Errorf("%w: authentication by %q needs a terminal", ErrUnsupported, method)
	default:
		a.auth.underWay.Add(1)
		err = a.callOnce(ctx, acp.MethodAuthenticate, &acp.AuthenticateRequest{MethodID: method}, nil)
		a.auth.underWay.Add(-1)
		if err == nil {
			a.auth.logins.Store(&loginResult{})
		}
		if !refused(ctx, err) {
			return err
		}
	}
	return a.authError(err)
}

// Logout ends the agent's authentication. Open sessions may need it again.
func (a *Agent) Logout(ctx context.Context) error {
	if !a.Capabilities().Logout {
		return unsupported(acp.MethodLogout)
	}
	return a.call(ctx, acp.MethodLogout, &acp.LogoutRequest{}, nil)
}

type authState struct {
	underWay atomic.Int32                // calls of authenticate that have no answer yet
	lock     chan struct{}               // held while logging in
	logins   atomic.Pointer[loginResult] // the latest; nil before the first
}

type loginResult struct{ err error }

// login authenticates after a call was refused. before is the latest login at the
// time when that call was sent. Calls that are refused together share one login,
// even if it fails.
func (a *Agent) login(ctx context.Context, before *loginResult) error {
	select {
	case a.auth.lock <- struct{}{}:
		defer func() { <-a.auth.lock }()
	case <-ctx.Done():
		return contextError(ctx)
	}
	if latest := a.auth.logins.Load(); latest != before {
		return latest.err
	}
	err := a.Authenticate(ctx, a.opts.AuthMethod)
	if err != nil && ctx.Err() == nil {
		a.auth.logins.Store(&loginResult{err})
	}
	return err
}

func (a *Agent) authError(err error) error { return &AuthError{Methods: a.AuthMethods(), Err: err} }
