package acp

import (
	"encoding/json"
	"fmt"
)

// ErrorCode is the number that classifies an [Error].
type ErrorCode int64

// The codes that JSON-RPC and ACP define. A peer may send any other.
const (
	CodeParse            ErrorCode = -32700
	CodeInvalidRequest   ErrorCode = -32600
	CodeMethodNotFound   ErrorCode = -32601
	CodeInvalidParams    ErrorCode = -32602
	CodeInternal         ErrorCode = -32603
	CodeRequestCancelled ErrorCode = -32800
	CodeAuthRequired     ErrorCode = -32000
	CodeResourceNotFound ErrorCode = -32002
)

// Targets for [errors.Is], each matching any [Error] with its code. They may
// be returned as answers too, and must not be modified.
var (
	ErrParse            = &Error{Code: CodeParse, Message: "parse error"}
	ErrInvalidRequest   = &Error{Code: CodeInvalidRequest, Message: "invalid request"}
	ErrMethodNotFound   = &Error{Code: CodeMethodNotFound, Message: "method not found"}
	ErrInvalidParams    = &Error{Code: CodeInvalidParams, Message: "invalid params"}
	ErrInternal         = &Error{Code: CodeInternal, Message: "internal error"}
	ErrRequestCancelled = &Error{Code: CodeRequestCancelled, Message: "request cancelled"}
	ErrAuthRequired     = &Error{Code: CodeAuthRequired, Message: "authentication required"}
	ErrResourceNotFound = &Error{Code: CodeResourceNotFound, Message: "resource not found"}
)

// Error is a JSON-RPC error: a peer's answer that a request failed.
type Error struct {
	Code    ErrorCode       `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitzero"`
}

// Error returns the message, the code and the start of Data, where agents
// often put the real cause.
func (e *Error) Error() string {
	if len(e.Data) == 0 {
		return fmt.Sprintf("%s (code %d)", e.Message, e.Code)
	}
	return fmt.Sprintf("%s (code %d): %.500s", e.Message, e.Code, []byte(e.Data))
}

// Is reports whether target is an *Error with the same code.
func (e *Error) Is(target error) bool {
	t, ok := target.(*Error)
	return ok && t != nil && e != nil && t.Code == e.Code
}
