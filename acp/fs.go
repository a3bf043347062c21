package acp

import "encoding/json"

// ReadTextFileRequest asks the client for a file, or some of its lines.
type ReadTextFileRequest struct {
	SessionID SessionID       `json:"sessionId"`
	Path      string          `json:"path"`                        // absolute
	Line      *int64          `json:"line,omitzero" acp:"strict"`  // where to start, from 1
	Limit     *int64          `json:"limit,omitzero" acp:"strict"` // at most this many lines
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// ReadTextFileResponse holds the text that was read.
type ReadTextFileResponse struct {
	Content string          `json:"content"`
	Meta    json.RawMessage `json:"_meta,omitzero"`
}

// WriteTextFileRequest asks the client to create or replace a file.
type WriteTextFileRequest struct {
	SessionID SessionID       `json:"sessionId"`
	Path      string          `json:"path"` // absolute
	Content   string          `json:"content"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// WriteTextFileResponse confirms a write.
type WriteTextFileResponse struct {
	Meta json.RawMessage `json:"_meta,omitzero"`
}
