package acp

import "encoding/json"

// MCPServer tells an agent how to reach a tool server. It is one of
// [*MCPServerStdio], [*MCPServerHTTP], [*MCPServerSSE] and [*UnknownMCPServer].
type MCPServer interface{ isMCPServer() }

// MCPServerStdio is a server that the agent starts. Every agent supports it.
type MCPServerStdio struct {
	Name    string          `json:"name"`
	Command string          `json:"command"`
	Args    []string        `json:"args" acp:"nullable"`
	Env     []EnvVariable   `json:"env" acp:"nullable"`
	Meta    json.RawMessage `json:"_meta,omitzero"`
}

// MCPServerHTTP is a server reached by streamable HTTP.
type MCPServerHTTP struct {
	Name    string          `json:"name"`
	URL     string          `json:"url"`
	Headers []HTTPHeader    `json:"headers" acp:"nullable"`
	Meta    json.RawMessage `json:"_meta,omitzero"`
}

// MCPServerSSE is a server reached by server-sent events.
type MCPServerSSE struct {
	Name    string          `json:"name"`
	URL     string          `json:"url"`
	Headers []HTTPHeader    `json:"headers" acp:"nullable"`
	Meta    json.RawMessage `json:"_meta,omitzero"`
}

// UnknownMCPServer is a server of a type that this package does not know.
type UnknownMCPServer struct {
	Type string
	Raw  json.RawMessage // the whole object, which is what gets marshalled
}

func (*MCPServerStdio) isMCPServer()   {}
func (*MCPServerHTTP) isMCPServer()    {}
func (*MCPServerSSE) isMCPServer()     {}
func (*UnknownMCPServer) isMCPServer() {}

// EnvVariable is one variable in a process's environment.
type EnvVariable struct {
	Name  string          `json:"name"`
	Value string          `json:"value"`
	Meta  json.RawMessage `json:"_meta,omitzero"`
}

// HTTPHeader is a header to send with every request to a server.
type HTTPHeader struct {
	Name  string          `json:"name"`
	Value string          `json:"value"`
	Meta  json.RawMessage `json:"_meta,omitzero"`
}
