package acp

import "encoding/json"

// ProtocolVersion is the version of ACP whose requests and responses this
// package describes. It stays 1, whatever else later releases come to speak.
const ProtocolVersion = 1

// The methods that a client calls on an agent.
const (
	MethodInitialize             = "initialize"
	MethodAuthenticate           = "authenticate"
	MethodLogout                 = "logout"
	MethodSessionNew             = "session/new"
	MethodSessionLoad            = "session/load"
	MethodSessionResume          = "session/resume"
	MethodSessionList            = "session/list"
	MethodSessionClose           = "session/close"
	MethodSessionDelete          = "session/delete"
	MethodSessionSetMode         = "session/set_mode"
	MethodSessionSetConfigOption = "session/set_config_option"
	MethodSessionPrompt          = "session/prompt"
	MethodSessionCancel          = "session/cancel" // a notification

	// MethodSessionSetModel is not in stable v1; see [SessionModelState].
	MethodSessionSetModel = "session/set_model"
)

// The methods that an agent calls on a client.
const (
	MethodSessionUpdate            = "session/update" // a notification
	MethodSessionRequestPermission = "session/request_permission"
	MethodFSReadTextFile           = "fs/read_text_file"
	MethodFSWriteTextFile          = "fs/write_text_file"
	MethodTerminalCreate           = "terminal/create"
	MethodTerminalOutput           = "terminal/output"
	MethodTerminalWaitForExit      = "terminal/wait_for_exit"
	MethodTerminalKill             = "terminal/kill"
	MethodTerminalRelease          = "terminal/release"
	MethodElicitationCreate        = "elicitation/create"
	MethodElicitationComplete      = "elicitation/complete" // a notification
)

// MethodCancelRequest is the notification by which either side withdraws one
// of its own requests.
const MethodCancelRequest = "$/cancel_request"

// CancelRequestNotification withdraws a request, which still gets an answer.
type CancelRequestNotification struct {
	// RequestID is the JSON-RPC id as it was written: a number or a string.
	RequestID json.RawMessage `json:"requestId"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}
