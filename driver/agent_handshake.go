package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/dialect"
)

// Capabilities says what an agent offers beyond what every agent must.
type Capabilities struct {
	LoadSession   bool `json:"loadSession"`
	ResumeSession bool `json:"resumeSession"`
	ListSessions  bool `json:"listSessions"`
	CloseSession  bool `json:"closeSession"`
	DeleteSession bool `json:"deleteSession"`

	// What a SessionConfig may hold.
	AdditionalDirs       bool `json:"additionalDirs"`
	SystemPrompt         bool `json:"systemPrompt"`
	SystemPromptOverride bool `json:"systemPromptOverride"`
	MCPOverHTTP          bool `json:"mcpOverHttp"`
	MCPOverSSE           bool `json:"mcpOverSse"`

	// What a prompt may hold.
	Images            bool `json:"images"`
	Audio             bool `json:"audio"`
	EmbeddedResources bool `json:"embeddedResources"`

	Logout bool `json:"logout"`

	// Turn.Steer and Session.Fork, which are extensions to stable ACP v1.
	Steering    bool `json:"steering,omitempty"`
	ForkSession bool `json:"forkSession,omitempty"`

	// Meta is where the agent advertises extensions.
	Meta json.RawMessage `json:"_meta,omitempty"`
	// HandshakeMeta is the _meta beside the capabilities, at the top level of the
	// agent's answer. Some extensions are advertised there.
	HandshakeMeta json.RawMessage `json:"handshakeMeta,omitempty"`
}

// Capabilities returns what the agent offered in the handshake.
func (a *Agent) Capabilities() Capabilities {
	agreed := a.agreed.Load()
	hello, offers := &agreed.Hello, agreed.Offers
	c := hello.AgentCapabilities
	s := c.SessionCapabilities
	return Capabilities{
		LoadSession:          c.LoadSession,
		ResumeSession:        s.Resume != nil,
		ListSessions:         s.List != nil,
		CloseSession:         s.Close != nil,
		DeleteSession:        s.Delete != nil,
		AdditionalDirs:       s.AdditionalDirectories != nil,
		SystemPrompt:         s.SystemPrompt != nil,
		SystemPromptOverride: s.SystemPrompt != nil && s.SystemPrompt.Mode != nil && s.SystemPrompt.Mode.Override != nil,
		MCPOverHTTP:          c.MCPCapabilities.HTTP,
		MCPOverSSE:           c.MCPCapabilities.SSE,
		Images:               c.PromptCapabilities.Image,
		Audio:                c.PromptCapabilities.Audio,
		EmbeddedResources:    c.PromptCapabilities.EmbeddedContext,
		Logout:               c.Auth.Logout != nil,
		Steering:             offers.Steering,
		ForkSession:          offers.Fork,
		Meta:                 c.Meta,
		HandshakeMeta:        hello.Meta,
	}
}

// Info returns the agent's name and version, which are empty if it gave none.
// Show Title if there is one, and Name otherwise.
func (a *Agent) Info() acp.Implementation {
	if info := a.agreed.Load().Hello.AgentInfo; info != nil {
		return *info
	}
	return acp.Implementation{}
}

// ProtocolVersion returns the version of ACP that was agreed, which may be lower
// than [Options.Protocol].
func (a *Agent) ProtocolVersion() int { return int(a.agreed.Load().Hello.ProtocolVersion) }

// handshake tears the agent down if it fails, or if the Meta hook panics.
func (a *Agent) handshake(ctx context.Context) (err error) {
	if limit := a.opts.StartTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, &TimeoutError{Kind: TimeoutStart, After: limit})
		defer cancel()
	}
	began, open := time.Now(), false
	defer func() {
		if !open {
			_, left := a.Shutdown(ctx)
			err = both(err, left)
		}
	}()
	hello := &acp.InitializeRequest{
		ProtocolVersion:    acp.ProtocolVersion,
		ClientCapabilities: a.opts.capabilities(),
		ClientInfo:         &a.opts.Client,
		Meta:               a.meta(ctx, MetaRequest{Method: acp.MethodInitialize}, nil),
	}
	params, asked, err := dialect.Hello(hello, a.opts.Protocol)
	if err == nil {
		err = a.callOnce(ctx, acp.MethodInitialize, json.RawMessage(params), func(result []byte) error { return a.initialized(result, asked) })
	}
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w%s", err, stderrSuffix(a.Stderr()))
	}
	a.emit(Event{Kind: EventHandshake, Duration: time.Since(began), Err: err})
	open = err == nil
	return err
}

// initialized runs on the reader, so the next message is read in the agreed version.
func (a *Agent) initialized(result []byte, asked int) error {
	agreed, err := dialect.Agree(result, asked)
	switch {
	case errors.Is(err, ErrUnsupported):
		return err
	case err != nil:
		return undecodable(err)
	}
	a.decoder.RawKinds = agreed.RawKinds()
	a.agreed.Store(agreed)
	return nil
}

func (o *Options) capabilities() acp.ClientCapabilities {
	f := o.Features
	c := acp.ClientCapabilities{
		Plan:      offer(f.Plans),
		Subagents: offer(f.Subagents),
		Auth:      acp.AuthCapabilities{Terminal: f.TerminalAuth},
		Terminal:  o.Terminals != nil,
		Meta:      f.Meta,
	}
	if o.Files != nil {
		c.FS = acp.FileSystemCapabilities{ReadTextFile: true, WriteTextFile: !o.Files.ReadOnly}
	}
	if f.Notices || f.Compaction || f.BooleanOptions {
		c.Session = &acp.ClientSessionCapabilities{Notices: offer(f.Notices), Compaction: offer(f.Compaction)}
	}
	if f.BooleanOptions {
		c.Session.ConfigOptions = &acp.SessionConfigOptionsCapabilities{Boolean: offer(true)}
	}
	if e := o.Elicitation; e != nil && (e.Form != nil || e.URL != nil) {
		c.Elicitation = &acp.ElicitationCapabilities{Form: offer(e.Form != nil), URL: offer(e.URL != nil)}
	}
	return c
}

func offer(on bool) *acp.Capability {
	if on {
		return &acp.Capability{}
	}
	return nil
}
