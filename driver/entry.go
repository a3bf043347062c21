package driver

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/acpdrive/acpdrive/acp"
)

// A Cursor is a place in a session's sequence. The zero value is its start.
type Cursor struct {
	// Stream names the sequence, and is random. A session that is opened again
	// has a new one. If it is empty, Seq is taken to be of the current sequence.
	Stream string
	// Seq counts the sequence's entries from 1.
	Seq int64
}

// String returns the form that [ParseCursor] reads. It suits a URL, and the id of
// a server-sent event.
func (c Cursor) String() string { return strconv.FormatInt(c.Seq, 10) + "." + c.Stream }

// ParseCursor reads a cursor's string, or a number alone. The empty string is the
// zero Cursor.
func ParseCursor(text string) (Cursor, error) {
	number, stream, _ := strings.Cut(strings.TrimSpace(text), ".")
	seq, err := strconv.ParseUint(number, 10, 63)
	if err != nil && number+stream != "" {
		return Cursor{}, fmt.Errorf("cursor %.100q does not start with an entry's number", text)
	}
	return Cursor{stream, int64(seq)}, nil
}

// An EntryKind says what an [Entry] tells of. Later releases may add kinds.
type EntryKind string

// The kinds of entry, and the fields that each sets beside Kind, Cursor, Time and Turn.
const (
	// EntryTurnStart is a prompt: Content.
	EntryTurnStart EntryKind = "turn_start"
	// EntrySteer is a message that the agent took from [Turn.Steer]: Content.
	EntrySteer EntryKind = "steer"
	// EntryUpdate is an update from the agent: Update, Subagent, Replayed.
	EntryUpdate EntryKind = "update"
	// EntryToolCall follows an update by which a tool call appeared or changed
	// its status, and has the call merged: ToolCall, Subagent.
	EntryToolCall EntryKind = "tool_call"
	// EntryQuestion is a request for permission: ToolCall, Options, Subagent.
	EntryQuestion EntryKind = "question"
	// EntryAnswer follows every EntryQuestion: Question, and Option, which is nil
	// if the question was cancelled.
	EntryAnswer EntryKind = "answer"
	// EntryTurnEnd follows every EntryTurnStart: Result, Error.
	EntryTurnEnd EntryKind = "turn_end"
	// EntryWarning is a warning about the session: Warning. It has no Turn.
	EntryWarning EntryKind = "warning"
	// EntrySessionEnd is the last entry: Error, unless the caller closed the session.
	EntrySessionEnd EntryKind = "session_end"

	// EntryGap tells one watcher of entries that are no longer kept: Missed, Pending.
	// Its Cursor is that of the last of them.
	EntryGap EntryKind = "gap"
	// EntryRestart tells one watcher that its cursor is not of this sequence, as
	// after the service restarted. How the earlier one ended is unknown, and its
	// questions can no longer be answered. This sequence follows from its start.
	EntryRestart EntryKind = "restart"
)

// An Entry is one step of a session, as [Session.Watch] yields it. It round-trips
// through encoding/json, in a format that later releases will read. Watchers share
// what it points to: do not change that.
type Entry struct {
	Kind   EntryKind
	Cursor Cursor
	Time   time.Time
	// Turn is the Seq of the running turn's EntryTurnStart, or 0 between turns.
	Turn int64
	// Subagent is empty for the session's own work.
	Subagent acp.SessionID
	// Replayed is as in [SessionUpdate].
	Replayed bool

	Content  []acp.ContentBlock
	Update   acp.Update
	ToolCall *ToolCall
	Options  []acp.PermissionOption
	// Question is the Seq of the EntryQuestion that is answered.
	Question int64
	Option   *acp.PermissionOption
	// Result lacks Text, Messages and ToolCalls, which earlier entries hold.
	Result  *Result
	Error   string
	Warning *Warning
	// Missed counts the entries in a gap.
	Missed int64
	// Pending has the questions from in or before a gap that still need an answer.
	Pending []Entry
}

const entryVersion = 1

// entryJSON is the stored form of an Entry. Its version rises only if an older
// reader would misread an entry.
type entryJSON struct {
	Version  int                    `json:"version"`
	Stream   string                 `json:"stream"`
	Seq      int64                  `json:"seq"`
	Kind     EntryKind              `json:"kind"`
	Time     time.Time              `json:"time,omitzero"`
	Turn     int64                  `json:"turn,omitzero"`
	Subagent acp.SessionID          `json:"subagent,omitzero"`
	Replayed bool                   `json:"replayed,omitzero"`
	Content  []json.RawMessage      `json:"content,omitzero"`
	Update   json.RawMessage        `json:"update,omitzero"`
	ToolCall *ToolCall              `json:"toolCall,omitzero"`
	Options  []acp.PermissionOption `json:"options,omitzero"`
	Question int64                  `json:"question,omitzero"`
	Option   *acp.PermissionOption  `json:"option,omitzero"`
	Result   *Result                `json:"result,omitzero"`
	Error    string                 `json:"error,omitzero"`
	Warning  *warningJSON           `json:"warning,omitzero"`
	Missed   int64                  `json:"missed,omitzero"`
	Pending  []Entry                `json:"pending,omitzero"`
}

type warningJSON struct {
	Kind    WarningKind `json:"kind"`
	Message string      `json:"message"`
	Detail  string      `json:"detail,omitzero"`
}

// MarshalJSON writes an object with the members "version", "stream" and "seq", and
// one for each other field that is set.
func (e Entry) MarshalJSON() (_ []byte, err error) {
	j := entryJSON{
		Version: entryVersion, Stream: e.Cursor.Stream, Seq: e.Cursor.Seq, Kind: e.Kind, Time: e.Time, Turn: e.Turn,
		Subagent: e.Subagent, Replayed: e.Replayed, ToolCall: e.ToolCall, Options: e.Options, Question: e.Question,
		Option: e.Option, Result: e.Result, Error: e.Error, Missed: e.Missed, Pending: e.Pending,
	}
	if w := e.Warning; w != nil {
		j.Warning = &warningJSON{w.Kind, w.Message, w.Detail}
	}
	if e.Update != nil {
		if j.Update, err = acp.Marshal(e.Update); err != nil {
			return nil, err
		}
	}
	for _, block := range e.Content {
		data, err := acp.Marshal(block)
		if err != nil {
			return nil, err
		}
		j.Content = append(j.Content, data)
	}
	return json.Marshal(&j)
}

// UnmarshalJSON reads what MarshalJSON writes. It takes kinds and skips members
// that it does not know, and refuses a newer version.
func (e *Entry) UnmarshalJSON(data []byte) error {
	var j entryJSON
	err := json.Unmarshal(data, &j)
	switch {
	case j.Version > entryVersion:
		return fmt.Errorf("the entry has version %d, and this release reads version %d", j.Version, entryVersion)
	case err != nil:
		return fmt.Errorf("decode an entry: %w", err)
	case j.lacks() != "":
		return fmt.Errorf("entry %d lacks its %q", j.Seq, j.lacks())
	}
	read := Entry{
		Cursor: Cursor{j.Stream, j.Seq}, Kind: j.Kind, Time: j.Time, Turn: j.Turn,
		Subagent: j.Subagent, Replayed: j.Replayed, ToolCall: j.ToolCall, Options: j.Options, Question: j.Question,
		Option: j.Option, Result: j.Result, Error: j.Error, Missed: j.Missed, Pending: j.Pending,
	}
	if w := j.Warning; w != nil {
		read.Warning = &Warning{Kind: w.Kind, Message: w.Message, Detail: w.Detail}
	}
	if j.Update != nil {
		if read.Update, err = acp.UnmarshalUpdate(j.Update); err != nil {
			return fmt.Errorf("entry %d: %w", j.Seq, err)
		}
	}
	for _, data := range j.Content {
		block, err := acp.UnmarshalContentBlock(data)
		if err != nil {
			return fmt.Errorf("entry %d: %w", j.Seq, err)
		}
		read.Content = append(read.Content, block)
	}
	*e = read
	return nil
}

// lacks names a member that the entry must have and does not, or returns "".
func (j *entryJSON) lacks() string {
	switch {
	case j.Version < 1:
		return "version"
	case j.Kind == "":
		return "kind"
	case j.Kind == EntryUpdate && (j.Update == nil || string(j.Update) == "null"):
		return "update"
	case (j.Kind == EntryToolCall || j.Kind == EntryQuestion) && j.ToolCall == nil:
		return "toolCall"
	case j.Kind == EntryTurnEnd && j.Result == nil:
		return "result"
	case j.Kind == EntryWarning && j.Warning == nil:
		return "warning"
	}
	return ""
}
