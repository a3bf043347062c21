package driver

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
)

// A SessionConfig describes a session. The zero value is a session in the
// current directory that is refused every permission and never times out.
type SessionConfig struct {
	// Dir is the session's working directory. For a started agent it must
	// exist, and is made absolute. For a connected agent, which may be on
	// another machine, a path that starts with "/" is sent as it is. With
	// [Options.Remote], the rules of [Remote] apply instead.
	Dir string
	// AdditionalDirs are further directories that the session may work in.
	AdditionalDirs []string
	// MCPServers are for the agent to connect to. For a started agent that is not
	// remote, the command of a stdio server is looked up in PATH unless it is absolute.
	MCPServers []acp.MCPServer
	// SystemPrompt, if set, adds to or replaces the agent's instructions. It
	// holds text only.
	SystemPrompt *acp.SystemPrompt
	// Mode and Model, if set, are chosen once the session is open, as by
	// [Session.SetMode] and [Session.SetModel].
	Mode, Model string
	// Meta is the _meta of the request that opens the session.
	Meta json.RawMessage

	// Permission answers the agent's requests for permission. Nil refuses.
	Permission Policy
	// OnUpdate is given every update of the session, in a turn or not, one at
	// a time and in wire order. If it panics, or falls more than
	// [Options.MaxQueueBytes] behind, the session fails.
	OnUpdate func(SessionUpdate)
	// WatchBytes, if positive, enables [Session.Watch]. The session keeps its latest
	// entries in about that much memory, and always the very last. 8 MiB holds some
	// 16,000 chunks of text.
	WatchBytes int

	// Timeout bounds each turn. Zero means no bound. When any of the three
	// timeouts runs out, the turn is cancelled and ends with a [*TimeoutError].
	Timeout time.Duration
	// TimeoutExcludesPermission leaves out of Timeout the time in which Permission
	// is deciding, as when it waits for a person. The agent may work meanwhile.
	TimeoutExcludesPermission bool
	// IdleTimeout bounds the agent's silence within a turn. Time in which it
	// waits for an answer from us does not count. Zero means no bound.
	IdleTimeout time.Duration
	// ToolTimeout takes the place of IdleTimeout while a tool call is open,
	// or the agent waits for a hosted command.
	// Zero leaves IdleTimeout in force; a negative value means no bound.
	ToolTimeout time.Duration
	// Settle is for agents whose last text comes after they end the turn. The
	// turn stays open until the agent has been quiet this long. So does the
	// replay of a loaded session.
	Settle time.Duration
}

func (c *SessionConfig) dirs() []string { return append([]string{c.Dir}, c.AdditionalDirs...) }

// A prepared is a SessionConfig that has been checked, and whose paths are absolute.
type prepared struct {
	SessionConfig
	agentDirs []string // dirs, as the agent spells them
}

// furtherDirs is nil if there are none. An empty list would be sent, even to an
// agent that does not offer it.
func furtherDirs(dirs []string) []string { return append([]string(nil), dirs[1:]...) }

// prepare checks a config against what the agent offers.
func (a *Agent) prepare(given SessionConfig) (cfg prepared, err error) {
	cfg.SessionConfig = given
	offers := a.Capabilities()
	if len(cfg.AdditionalDirs) > 0 && !offers.AdditionalDirs {
		return cfg, unsupported("additional directories")
	}
	dirs := cfg.dirs()
	for i := range dirs {
		dir, err := a.locate(dirs[i])
		if err == nil && dir.here {
			err = checkDirectory(dir.caller)
		}
		if err != nil {
			return cfg, err
		}
		dirs[i], cfg.agentDirs = dir.caller, append(cfg.agentDirs, dir.agent)
	}
	cfg.Dir, cfg.AdditionalDirs = dirs[0], furtherDirs(dirs)
	cfg.MCPServers = slices.Clone(cfg.MCPServers)
	for i := range cfg.MCPServers {
		if cfg.MCPServers[i], err = a.mcpServer(cfg.MCPServers[i], offers); err != nil {
			return cfg, err
		}
	}
	if err := a.checkSharedServers(cfg, nil); err != nil {
		return cfg, err
	}
	return cfg, checkSystemPrompt(cfg.SystemPrompt, offers)
}

// absolute returns the path by which the agent can reach what path names here.
func absolute(path string) (string, error) {
	abs, err := filepath.Abs(path)
	// Abs takes ".." away as text, which Unix does not: after a link, it leads
	// to the parent of the link's target.
	if err == nil && runtime.GOOS != "windows" && slices.Contains(strings.Split(path, "/"), "..") {
		if !filepath.IsAbs(path) {
			here, _ := os.Getwd() // Abs has just read it
			path = here + "/" + path
		}
		abs, err = filepath.EvalSymlinks(path)
	}
	if err == nil && !utf8.ValidString(abs) {
		err = fmt.Errorf("path %q is not UTF-8, so JSON cannot carry it", abs)
	}
	return abs, err
}

func checkDirectory(dir string) error {
	info, err := os.Stat(dir)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return fmt.Errorf("directory %q: %w", dir, pathErr.Err)
	}
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("directory %q: not a directory", dir)
	}
	return err
}

func (a *Agent) mcpServer(server acp.MCPServer, offers Capabilities) (acp.MCPServer, error) {
	switch s := server.(type) {
	case nil:
		return nil, errors.New("an MCP server is nil")
	case *acp.MCPServerHTTP:
		if !offers.MCPOverHTTP {
			return nil, unsupported(fmt.Sprintf("MCP over HTTP, which server %q needs", s.Name))
		}
	case *acp.MCPServerSSE:
		if !offers.MCPOverSSE {
			return nil, unsupported(fmt.Sprintf("MCP over SSE, which server %q needs", s.Name))
		}
	case *acp.MCPServerStdio:
		if !a.link.local() || a.mounts != nil || filepath.IsAbs(s.Command) {
			break
		}
		path, err := exec.LookPath(s.Command)
		if missing, ok := errors.AsType[*exec.Error](err); ok {
			if name := a.secrets.Text(missing.Name); name != missing.Name {
				err = &exec.Error{Name: name, Err: exec.ErrNotFound} // the cause may quote the path too
			}
		}
		if err != nil {
			return nil, fmt.Errorf("MCP server %q: %w", s.Name, err)
		}
		resolved := *s
		resolved.Command, err = absolute(path)
		return &resolved, err
	}
	return server, nil
}

func checkSystemPrompt(p *acp.SystemPrompt, offers Capabilities) error {
	switch {
	case p == nil:
		return nil
	case !offers.SystemPrompt:
		return unsupported("a system prompt")
	case p.Mode == "":
		return errors.New("a system prompt needs a mode")
	case p.Mode == acp.SystemPromptOverride && !offers.SystemPromptOverride:
		return unsupported("overriding its system prompt")
	case len(p.Content) == 0 || slices.ContainsFunc(p.Content, func(b acp.ContentBlock) bool { return !isText(b) }):
		return errors.New("a system prompt must hold text, and nothing else")
	}
	return nil
}

func isText(block acp.ContentBlock) bool {
	_, ok := block.(*acp.TextContent)
	return ok
}
