package acp

import "encoding/json"

// InitializeRequest opens a connection.
type InitializeRequest struct {
	// ProtocolVersion is the newest version that the client speaks.
	ProtocolVersion    int64              `json:"protocolVersion"`
	ClientCapabilities ClientCapabilities `json:"clientCapabilities,omitzero"`
	ClientInfo         *Implementation    `json:"clientInfo,omitzero"`
	Meta               json.RawMessage    `json:"_meta,omitzero"`
}

// InitializeResponse says what the agent is and can do.
type InitializeResponse struct {
	// ProtocolVersion is the client's version if the agent speaks it, and
	// otherwise the agent's newest.
	ProtocolVersion   int64             `json:"protocolVersion"`
	AgentCapabilities AgentCapabilities `json:"agentCapabilities,omitzero"`
	AuthMethods       []AuthMethod      `json:"authMethods,omitzero"`
	AgentInfo         *Implementation   `json:"agentInfo,omitzero"`
	Meta              json.RawMessage   `json:"_meta,omitzero"`
}

// Implementation names a client or an agent.
type Implementation struct {
	Name    string          `json:"name"`
	Title   string          `json:"title,omitzero"` // for display
	Version string          `json:"version"`
	Meta    json.RawMessage `json:"_meta,omitzero"`
}

// Capability is a feature with no settings. A pointer to one is nil unless
// the feature is supported.
type Capability struct {
	Meta json.RawMessage `json:"_meta,omitzero"`
}

// ClientCapabilities is what a client offers. The zero value offers nothing
// beyond the baseline.
type ClientCapabilities struct {
	FS          FileSystemCapabilities     `json:"fs,omitzero"`
	Terminal    bool                       `json:"terminal,omitzero"` // all the terminal methods
	Session     *ClientSessionCapabilities `json:"session,omitzero"`
	Subagents   *Capability                `json:"subagents,omitzero"` // accepts SubagentUpdate
	Plan        *Capability                `json:"plan,omitzero"`      // accepts PlanUpdate and PlanRemoved
	Auth        AuthCapabilities           `json:"auth,omitzero"`
	Elicitation *ElicitationCapabilities   `json:"elicitation,omitzero"`
	Meta        json.RawMessage            `json:"_meta,omitzero"`
}

// FileSystemCapabilities says which file methods a client serves.
type FileSystemCapabilities struct {
	ReadTextFile  bool            `json:"readTextFile,omitzero"`
	WriteTextFile bool            `json:"writeTextFile,omitzero"`
	Meta          json.RawMessage `json:"_meta,omitzero"`
}

// ClientSessionCapabilities says which optional parts of a session a client
// understands.
type ClientSessionCapabilities struct {
	Compaction    *Capability                       `json:"compaction,omitzero"`
	ConfigOptions *SessionConfigOptionsCapabilities `json:"configOptions,omitzero"`
	Notices       *Capability                       `json:"notices,omitzero"`
	Meta          json.RawMessage                   `json:"_meta,omitzero"`
}

// SessionConfigOptionsCapabilities says which types of config option a client
// understands besides [ConfigSelect].
type SessionConfigOptionsCapabilities struct {
	Boolean *Capability     `json:"boolean,omitzero"`
	Meta    json.RawMessage `json:"_meta,omitzero"`
}

// AuthCapabilities says which optional types of [AuthMethod] a client can
// carry out.
type AuthCapabilities struct {
	Terminal bool            `json:"terminal,omitzero"`
	Meta     json.RawMessage `json:"_meta,omitzero"`
}

// ElicitationCapabilities says in which modes a client can ask its user for input.
type ElicitationCapabilities struct {
	Form *Capability     `json:"form,omitzero"`
	URL  *Capability     `json:"url,omitzero"`
	Meta json.RawMessage `json:"_meta,omitzero"`
}

// AgentCapabilities is what an agent offers. The zero value offers nothing
// beyond the baseline.
type AgentCapabilities struct {
	LoadSession         bool                  `json:"loadSession,omitzero"`
	PromptCapabilities  PromptCapabilities    `json:"promptCapabilities,omitzero"`
	MCPCapabilities     MCPCapabilities       `json:"mcpCapabilities,omitzero"`
	SessionCapabilities SessionCapabilities   `json:"sessionCapabilities,omitzero"`
	Auth                AgentAuthCapabilities `json:"auth,omitzero"`
	Meta                json.RawMessage       `json:"_meta,omitzero"`
}

// PromptCapabilities says what a prompt may hold besides text and links.
type PromptCapabilities struct {
	Image           bool            `json:"image,omitzero"`
	Audio           bool            `json:"audio,omitzero"`
	EmbeddedContext bool            `json:"embeddedContext,omitzero"` // EmbeddedResource
	Meta            json.RawMessage `json:"_meta,omitzero"`
}

// MCPCapabilities says how an agent can reach MCP servers besides stdio.
type MCPCapabilities struct {
	HTTP bool            `json:"http,omitzero"`
	SSE  bool            `json:"sse,omitzero"`
	Meta json.RawMessage `json:"_meta,omitzero"`
}

// SessionCapabilities says which optional session methods and settings an
// agent accepts.
type SessionCapabilities struct {
	List                  *Capability                      `json:"list,omitzero"`
	Delete                *Capability                      `json:"delete,omitzero"`
	AdditionalDirectories *Capability                      `json:"additionalDirectories,omitzero"`
	SystemPrompt          *SessionSystemPromptCapabilities `json:"systemPrompt,omitzero"`
	Resume                *Capability                      `json:"resume,omitzero"`
	Close                 *Capability                      `json:"close,omitzero"`
	Meta                  json.RawMessage                  `json:"_meta,omitzero"`
}

// SessionSystemPromptCapabilities says that an agent accepts a [SystemPrompt].
type SessionSystemPromptCapabilities struct {
	Mode *SessionSystemPromptModeCapabilities `json:"mode,omitzero"`
	Meta json.RawMessage                      `json:"_meta,omitzero"`
}

// SessionSystemPromptModeCapabilities lists the modes that an agent accepts
// besides [SystemPromptAppend].
type SessionSystemPromptModeCapabilities struct {
	Override *Capability     `json:"override,omitzero"`
	Meta     json.RawMessage `json:"_meta,omitzero"`
}

// AgentAuthCapabilities says which optional authentication methods an agent
// serves.
type AgentAuthCapabilities struct {
	Logout *Capability     `json:"logout,omitzero"`
	Meta   json.RawMessage `json:"_meta,omitzero"`
}
