package acp

import "encoding/json"

// TerminalID identifies a command that the client runs for the agent.
type TerminalID string

// CreateTerminalRequest asks the client to start a command, without waiting
// for it.
type CreateTerminalRequest struct {
	SessionID SessionID     `json:"sessionId"`
	Command   string        `json:"command"`
	Args      []string      `json:"args,omitzero" acp:"strict"`
	Env       []EnvVariable `json:"env,omitzero" acp:"strict"`
	Cwd       string        `json:"cwd,omitzero" acp:"strict"`
	// OutputByteLimit is how much output to keep. The oldest goes first.
	OutputByteLimit *int64          `json:"outputByteLimit,omitzero" acp:"strict"`
	Meta            json.RawMessage `json:"_meta,omitzero"`
}

// CreateTerminalResponse names the new terminal.
type CreateTerminalResponse struct {
	TerminalID TerminalID      `json:"terminalId"`
	Meta       json.RawMessage `json:"_meta,omitzero"`
}

// TerminalOutputRequest asks for a terminal's output so far.
type TerminalOutputRequest struct {
	SessionID  SessionID       `json:"sessionId"`
	TerminalID TerminalID      `json:"terminalId"`
	Meta       json.RawMessage `json:"_meta,omitzero"`
}

// TerminalOutputResponse holds the output that a terminal has kept.
type TerminalOutputResponse struct {
	Output     string              `json:"output"`
	Truncated  bool                `json:"truncated"`
	ExitStatus *TerminalExitStatus `json:"exitStatus,omitzero"` // nil while it runs
	Meta       json.RawMessage     `json:"_meta,omitzero"`
}

// TerminalExitStatus is how a command ended: with a code or by a signal.
type TerminalExitStatus struct {
	ExitCode *int64          `json:"exitCode,omitzero"`
	Signal   string          `json:"signal,omitzero"`
	Meta     json.RawMessage `json:"_meta,omitzero"`
}

// WaitForTerminalExitRequest is answered when a terminal's command ends.
type WaitForTerminalExitRequest struct {
	SessionID  SessionID       `json:"sessionId"`
	TerminalID TerminalID      `json:"terminalId"`
	Meta       json.RawMessage `json:"_meta,omitzero"`
}

// WaitForTerminalExitResponse says how the command ended: with a code or by a
// signal.
type WaitForTerminalExitResponse struct {
	ExitCode *int64          `json:"exitCode,omitzero"`
	Signal   string          `json:"signal,omitzero"`
	Meta     json.RawMessage `json:"_meta,omitzero"`
}

// KillTerminalRequest ends a terminal's command and keeps its output.
type KillTerminalRequest struct {
	SessionID  SessionID       `json:"sessionId"`
	TerminalID TerminalID      `json:"terminalId"`
	Meta       json.RawMessage `json:"_meta,omitzero"`
}

// KillTerminalResponse confirms a kill.
type KillTerminalResponse struct {
	Meta json.RawMessage `json:"_meta,omitzero"`
}

// ReleaseTerminalRequest ends a terminal's command and forgets the terminal.
type ReleaseTerminalRequest struct {
	SessionID  SessionID       `json:"sessionId"`
	TerminalID TerminalID      `json:"terminalId"`
	Meta       json.RawMessage `json:"_meta,omitzero"`
}

// ReleaseTerminalResponse confirms a release.
type ReleaseTerminalResponse struct {
	Meta json.RawMessage `json:"_meta,omitzero"`
}
