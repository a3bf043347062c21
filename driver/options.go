package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/recovery"
	"github.com/acpdrive/acpdrive/internal/version"
	"github.com/acpdrive/acpdrive/teardown"
)

// Options configures an agent. Nil and the zero value mean the defaults.
type Options struct {
	// Client is the name and version that the agent is told. The default
	// names this library.
	Client acp.Implementation
	// Features lists the optional parts of the protocol that the caller can
	// present.
	Features Features
	// Protocol is the version of ACP to ask for: 1, which zero also means, or 2.
	// An agent that lacks v2 is spoken to in v1, and so is every agent if Files or
	// Terminals is set; see [Agent.ProtocolVersion]. The API is the same in both.
	// ACP v2 is a preview, and may still change.
	Protocol int

	// StartTimeout bounds the handshake. Zero means a minute; a negative
	// value leaves it to the context.
	StartTimeout time.Duration
	// CancelGrace is how long the agent has to answer a cancelled turn, and
	// to close its sessions when it is itself closed. It is also how long
	// the agent may be silent after a broken message. Zero means 5 s.
	CancelGrace time.Duration
	// Teardown says how the agent's process and hosted terminals are ended.
	// A nil Logger in it means the one below.
	Teardown teardown.Options

	// Remote, if set, says that the agent runs in a container or on another
	// machine, and which folders it shares with this one.
	Remote *Remote

	// AuthMethod is used when the agent answers a call with "authentication
	// required". The driver authenticates, and tries the call once more. If it is
	// empty, the call fails with an [*AuthError]. The driver never picks a method
	// by itself: some write a key to disk, and others open a browser.
	AuthMethod acp.AuthMethodID

	// Files, if set, lets the agent read and write files through this process.
	Files *Files
	// Terminals, if set, lets the agent run commands through this process.
	Terminals *Terminals
	// Elicitation, if set, lets the agent ask the user for input.
	Elicitation *Elicitation
	// OnRequest answers requests for methods that this package does not know,
	// such as a vendor's. It returns the result, or an error; an [*acp.Error]
	// keeps its code. Calls run concurrently. For a method that it does not know,
	// it should return [acp.ErrMethodNotFound], which is also the answer if it is
	// nil. Later releases may come to know more methods and notifications.
	OnRequest func(context.Context, VendorMessage) (json.RawMessage, error)
	// OnNotification is given notifications that this package does not know,
	// one at a time, in order with OnEvent.
	OnNotification func(VendorMessage)
	// Meta, if set, returns an object to send as the _meta of the requests
	// that initialize, open a session or prompt; later releases may ask about
	// more. It runs on the goroutine of the caller, with its context.
	Meta func(context.Context, MetaRequest) json.RawMessage

	// OnEvent is given the agent's events, one at a time and in order. Close
	// waits up to CancelGrace for it to see the last one.
	OnEvent func(Event)
	// Logger gets each [Warning], and events at debug level. Nil is silent. Prompts
	// and the environment are never logged.
	Logger *slog.Logger
	// Stderr, if set, is given a copy of the agent's standard error, not
	// redacted. The agent blocks while Stderr does.
	Stderr io.Writer
	// OnOutput, if set, is given each line of the agent's standard error.
	// While the agent authenticates, it is also given the lines of standard
	// output that are not messages. Calls come in order with OnEvent's.
	OnOutput func(Output)
	// Record names a file to write a transcript to, which the stub agent can
	// replay. A "*" in the name becomes a random string, so that agents can
	// share one Options.
	Record string
	// Secrets are further values to redact from errors, logs, [Agent.Stderr] and
	// the transcript. The headers of MCP servers, and variables and arguments
	// that are named like credentials, are redacted without being listed.
	Secrets []string

	// MaxMessageBytes is the largest message taken from an agent's process. A
	// larger one ends the agent with [ErrMessageTooLarge]. Zero means 64 MiB.
	MaxMessageBytes int
	// MaxQueueBytes bounds the updates that wait for one consumer, and what a
	// [Result] keeps. An update counts by its size on the wire or in memory,
	// whichever is larger. A single message always fits. Zero means 64 MiB.
	MaxQueueBytes int
}

// Features are parts of the protocol that an agent uses only if the client
// says that it can present them. An agent of ACP v2 uses them regardless. Its
// plans, notices, compaction and subagents then arrive in other forms; see docs/v2.md.
type Features struct {
	// Plans allows several plans at once, by id, and plans in Markdown.
	Plans bool
	// Notices allows messages for the user apart from the agent's reply.
	Notices bool
	// Compaction allows reports that the agent's context is being compacted.
	Compaction bool
	// Subagents allows child sessions. Their updates and requests go to the
	// session that they descend from; see [SessionUpdate.SessionID].
	Subagents bool
	// BooleanOptions allows config options that are on or off.
	BooleanOptions bool
	// TerminalAuth allows methods of authentication that run the agent in the
	// user's terminal; see [AuthMethod.Command].
	TerminalAuth bool
	// Meta is the _meta of the client's capabilities, where extensions are
	// advertised.
	Meta json.RawMessage
}

// A MetaRequest says which request [Options.Meta] is asked about.
type MetaRequest struct {
	_ [0]func() // not comparable, so that it may gain any kind of field

	Method string
	Agent  *Agent
	// Turn is set for a prompt. Do not wait for it: its prompt has not been sent
	// yet. It may already have been cancelled and have ended.
	Turn *Turn
}

func (o *Options) withDefaults() Options {
	var d Options
	if o != nil {
		d = *o
	}
	if d.Client.Name == "" {
		d.Client.Name, d.Client.Version = "acpdrive", version.String()
	}
	d.StartTimeout = cmp.Or(d.StartTimeout, time.Minute)
	d.CancelGrace = cmp.Or(d.CancelGrace, 5*time.Second)
	d.MaxQueueBytes = cmp.Or(max(d.MaxQueueBytes, 0), 64<<20)
	d.Logger = safeLogger(d.Logger)
	d.Teardown.Logger = safeLogger(cmp.Or(d.Teardown.Logger, d.Logger))
	return d
}

var silent = slog.New(slog.DiscardHandler)

// safeLogger keeps a panic in the caller's handler off the driver's goroutines.
func safeLogger(log *slog.Logger) *slog.Logger {
	if log == nil || log == silent {
		return silent
	}
	return recovery.Logger(log)
}
