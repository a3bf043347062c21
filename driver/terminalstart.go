package driver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/terminal"
	"github.com/acpdrive/acpdrive/teardown"
)

func (s *Session) createTerminal(ctx context.Context, asked *acp.CreateTerminalRequest) (acp.TerminalID, error) {
	if err := checkTerminalRequest(asked); err != nil {
		return "", err
	}
	opts := s.agent.opts.Terminals
	limit := opts.maxOutputBytes()
	if asked.OutputByteLimit != nil {
		limit = int(min(*asked.OutputByteLimit, int64(limit)))
	}
	t, err := s.hosted.terminals.add(opts.maxPerSession(), func() (*hostedTerminal, error) {
		request := &TerminalRequest{Session: s, Command: s.terminalCommand(asked), Asked: *asked}
		s.agent.learnOfTerminal(request.Command.Env)
		if opts.Prepare != nil {
			err := opts.Prepare(ctx, request)
			if s.agent.learnOfTerminal(request.Command.Env); err != nil {
				return nil, err
			}
		}
		return s.startTerminal(ctx, request.Command, limit)
	})
	if err != nil {
		return "", err
	}
	return t.id, nil
}

func checkTerminalRequest(asked *acp.CreateTerminalRequest) error {
	switch {
	case strings.TrimSpace(asked.Command) == "":
		return invalidParams("command is empty")
	case asked.OutputByteLimit != nil && *asked.OutputByteLimit < 0:
		return invalidParams("outputByteLimit must not be negative")
	case asked.Cwd != "" && !filepath.IsAbs(asked.Cwd):
		return invalidParams(fmt.Sprintf("cwd %.1000q is not absolute", asked.Cwd))
	case len(asked.Env) > maxTerminalVariables:
		return invalidParams(fmt.Sprintf("env has over %d variables", maxTerminalVariables))
	case slices.ContainsFunc(asked.Env, func(v acp.EnvVariable) bool { return v.Name == "" || strings.ContainsAny(v.Name, "=\x00") }):
		return invalidParams(`a name in env is empty, or holds "=" or NUL`)
	}
	return nil
}

func (s *Session) terminalCommand(asked *acp.CreateTerminalRequest) Command {
	var agent Command
	if s.agent.cmd != nil {
		agent = *s.agent.cmd
	}
	cmd := Command{Dir: s.cfg.Dir, Env: s.agent.opts.Terminals.Env.after(agent.Env), SysProcAttr: agent.SysProcAttr}
	if asked.Cwd != "" {
		cmd.Dir = asked.Cwd
	}
	for _, v := range asked.Env {
		cmd.Env.set(v.Name, v.Value)
	}
	cmd.Path, cmd.Args = terminal.Program(asked.Command, slices.Clone(asked.Args), cmd.Dir, cmd.Env.get("PATH"))
	return cmd
}

// startTerminal leaves a goroutine that ends the terminal when asked to, or
// with the session, even one that ends during the start.
func (s *Session) startTerminal(ctx context.Context, cmd Command, limit int) (t *hostedTerminal, err error) {
	a, h := s.agent, s.hosted
	if err := h.begin(ctx); err != nil {
		return nil, err
	}
	defer h.work.Done()
	opts := a.opts.Teardown
	opts.OnSignal = s.emitSignal
	env := cmd.Env.Environ()
	if _, set := cmd.Env.Set["PWD"]; !set && runtime.GOOS != "windows" && filepath.IsAbs(cmd.Dir) {
		env = append(env, "PWD="+cmd.Dir) // as os/exec does: ours would be wrong
	}
	t = &hostedTerminal{id: acp.TerminalID("term-" + rand.Text()), gone: make(chan struct{})}
	t.Terminal, err = terminal.Start(teardown.Command{Path: cmd.Path, Args: cmd.Args, Dir: cmd.Dir, Env: env, SysProcAttr: cmd.SysProcAttr}, &opts, limit)
	if err != nil {
		return nil, err
	}
	var life context.Context
	life, t.stop = context.WithCancel(h.life)
	h.work.Go(func() {
		defer close(t.gone)
		defer context.AfterFunc(a.patience, h.hurry)()
		<-life.Done()
		if t.err = t.Stop(h.patience); t.err != nil {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.left = errors.Join(h.left, fmt.Errorf("terminal %s: %w", t.id, t.err))
		}
	})
	return t, nil
}

func (s *Session) emitSignal(signal teardown.Signal) {
	if hook := s.agent.opts.Teardown.OnSignal; hook != nil {
		hook(signal)
	}
	s.agent.emit(Event{Kind: EventSignal, Session: s, Signal: &signal})
}

// Bounds on what an agent can make us search and remember.
const (
	maxTerminalVariables = 1024
	maxLearnedBytes      = 1 << 20
)

// learnOfTerminal notes the credentials that a command is given. What it
// inherits is the agent's, and known already.
func (a *Agent) learnOfTerminal(env Env) {
	room := maxLearnedBytes
	a.secrets.mu.Lock()
	for _, value := range a.secrets.values {
		room -= len(value) + 64
	}
	a.secrets.mu.Unlock()
	var pairs []string
	for name, value := range env.Set {
		if len(value) < room {
			pairs, room = append(pairs, name+"="+value), room-len(value)
		}
	}
	a.learn(pairs)
}

// after returns the Env that applies e to the environment that first gives.
func (e Env) after(first Env) Env {
	both := Env{Allow: []string{}, Set: map[string]string{}}
	for _, pair := range first.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if e.Allow != nil && !matchesAny(e.Allow, name) || matchesAny(e.Unset, name) {
			continue
		}
		if _, set := first.Set[name]; set || strings.HasSuffix(name, "*") { // Allow would take it for a pattern
			both.Set[name] = value
		} else {
			both.Allow = append(both.Allow, name)
		}
	}
	for name, value := range e.Set {
		both.set(name, value)
	}
	return both
}

func (e Env) set(name, value string) {
	maps.DeleteFunc(e.Set, func(other, _ string) bool { return sameName(name, other) })
	e.Set[name] = value
}

func (e Env) get(name string) string {
	for _, pair := range e.Environ() {
		if other, value, _ := strings.Cut(pair, "="); sameName(name, other) {
			return value
		}
	}
	return ""
}
