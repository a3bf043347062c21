package acp

import "encoding/json"

// AuthMethodID identifies an [AuthMethod].
type AuthMethodID string

// AuthMethodType says who carries out a login.
type AuthMethodType string

// The known types of login.
const (
	AuthAgent    AuthMethodType = ""         // the agent, on an AuthenticateRequest
	AuthTerminal AuthMethodType = "terminal" // the user, in a separate run of the agent's command
)

// AuthMethod is one way to log in to an agent.
type AuthMethod struct {
	Type        AuthMethodType `json:"type,omitzero" acp:"tag"`
	ID          AuthMethodID   `json:"id"`
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	// Args and Env extend the agent's command, for AuthTerminal.
	Args []string          `json:"args,omitzero" acp:"for=terminal,strict"`
	Env  map[string]string `json:"env,omitzero" acp:"for=terminal,strict"`
	Meta json.RawMessage   `json:"_meta,omitzero"`
	// Extra holds the members that no other field does, such as those of an
	// unknown variant.
	Extra map[string]json.RawMessage `json:"-" acp:"extra"`
}

// AuthenticateRequest logs in by a method that the agent listed.
type AuthenticateRequest struct {
	MethodID AuthMethodID    `json:"methodId"`
	Meta     json.RawMessage `json:"_meta,omitzero"`
}

// AuthenticateResponse confirms a login.
type AuthenticateResponse struct {
	Meta json.RawMessage `json:"_meta,omitzero"`
}

// LogoutRequest ends the agent's login.
type LogoutRequest struct {
	Meta json.RawMessage `json:"_meta,omitzero"`
}

// LogoutResponse confirms a logout.
type LogoutResponse struct {
	Meta json.RawMessage `json:"_meta,omitzero"`
}
