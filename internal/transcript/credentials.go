package transcript

import "github.com/acpdrive/acpdrive/internal/redact"

// The CLI and the stub still reach package redact through these names.
var (
	Credentials   = redact.Credentials
	ArgumentPairs = redact.ArgumentPairs
	Redacted      = redact.Mark
)

// Redact returns a JSON frame as a transcript would hold it.
func Redact(frame []byte) ([]byte, error) { return new(redact.Store).Frame(frame) }
