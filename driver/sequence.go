package driver

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/journal"
	"github.com/acpdrive/acpdrive/driver/internal/memsize"
	"github.com/acpdrive/acpdrive/driver/internal/tools"
	"github.com/acpdrive/acpdrive/internal/redact"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// A sequence writes the entries that Session.Watch reads. It is nil in a session
// that cannot be watched, and the methods that a Session calls then do nothing.
// Call them with Session.mu held, unless they say otherwise.
type sequence struct {
	stream  string
	entries *journal.Journal[Entry] // without their cursors
	secrets *redact.Store

	turn      int64
	questions []openQuestion
	held      []heldText
	outputs   []heldOutput
	idleTimer *time.Timer // releases held and outputs between turns
}

type openQuestion struct {
	request   *rpc.Request
	entry     Entry
	decisions chan Decision // from Answer to AskWatchers
	closed    chan struct{}
}

// entrySize is what an entry counts for beside what it points to.
const entrySize = int(unsafe.Sizeof(Entry{}))

func newSequence(limit int, secrets *redact.Store) *sequence {
	if limit <= 0 {
		return nil
	}
	return &sequence{stream: rand.Text()[:12], entries: journal.New[Entry](limit), secrets: secrets}
}

// add redacts and appends an entry, and returns it as watchers will see it.
func (q *sequence) add(e Entry) Entry {
	e.Time, e.Turn = time.Now().UTC(), q.turn
	e = q.redacted(e)
	e.Cursor = Cursor{q.stream, q.entries.Append(e, entrySize+e.size())}
	return e
}

// size leaves out Time, whose location is shared.
func (e Entry) size() int {
	e.Time = time.Time{}
	return memsize.Of(&e)
}

// copyContent lets the caller change its blocks after a call. It needs no lock.
func (q *sequence) copyContent(blocks []acp.ContentBlock) []acp.ContentBlock {
	if q == nil {
		return nil
	}
	var copied acp.PromptRequest
	if data, err := acp.Marshal(&acp.PromptRequest{Prompt: blocks}); err == nil { // or the call fails too
		_ = acp.Unmarshal(data, &copied)
	}
	return copied.Prompt
}

func (q *sequence) turnStarted(prompt []acp.ContentBlock) {
	if q == nil {
		return
	}
	q.releaseText()
	// A warning may be appended at any time, so the entry cannot know its own
	// number. Watch fills in its Turn.
	q.turn = q.add(Entry{Kind: EntryTurnStart, Content: prompt}).Cursor.Seq
}

func (q *sequence) steered(message []acp.ContentBlock) {
	if q == nil {
		return
	}
	// A message that has an id may go on after the steer, with the rest of a secret.
	if i := q.heldBy(""); i >= 0 && q.held[i].chunk.MessageID == "" {
		q.releaseTextOf("")
	}
	q.add(Entry{Kind: EntrySteer, Content: message})
}

func (q *sequence) turnEnded(r Result, err error) {
	if q == nil {
		return
	}
	q.releaseText()
	q.noteCancelled()
	r.Text, r.Messages, r.ToolCalls = "", nil, nil
	q.add(Entry{Kind: EntryTurnEnd, Result: new(r), Error: errorText(err)})
	q.turn = 0
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// subagent returns id, unless it is the session's own.
func (s *Session) subagent(id acp.SessionID) acp.SessionID {
	if id == s.id {
		return ""
	}
	return id
}

func (q *sequence) updated(s *Session, n *acp.SessionNotification, size int) {
	if q == nil {
		return
	}
	e := Entry{Kind: EntryUpdate, Update: n.Update, Subagent: s.subagent(n.SessionID), Replayed: s.replaying}
	if !q.addText(e, size) {
		e.Update = q.joinOutput(e)
		q.add(e)
	}
	if q.turn == 0 && len(q.held)+len(q.outputs) > 0 {
		q.releaseWhenIdle(&s.mu)
	}
}

// replayEnded completes the history's last message.
func (q *sequence) replayEnded() {
	if q != nil && slices.ContainsFunc(q.held, func(h heldText) bool { return h.replayed }) {
		q.releaseText()
	}
}

func (q *sequence) toolChanged(s *Session, m tools.Message, call *ToolCall, change tools.Change) {
	if q != nil && change != tools.NoChange && m.Source != tools.Question { // a question has the call itself
		subagent := s.subagent(m.Session)
		q.add(Entry{Kind: EntryToolCall, ToolCall: q.shownCall(subagent, *call), Subagent: subagent})
	}
}

func (q *sequence) asked(r *rpc.Request, question PermissionRequest) Cursor {
	if q == nil {
		return Cursor{}
	}
	subagent := question.Session.subagent(question.SessionID)
	q.releaseTextOf(subagent)
	e := q.add(Entry{Kind: EntryQuestion, ToolCall: q.shownCall(subagent, question.ToolCall), Options: slices.Clone(question.Options), Subagent: subagent})
	q.questions = append(q.questions, openQuestion{r, e, make(chan Decision), make(chan struct{})})
	return e.Cursor
}

// answered is given the option that was sent, or nil. It ignores a second answer.
func (q *sequence) answered(r *rpc.Request, option *acp.PermissionOption) {
	if q == nil {
		return
	}
	if i := slices.IndexFunc(q.questions, func(open openQuestion) bool { return open.request == r }); i >= 0 {
		q.add(Entry{Kind: EntryAnswer, Question: q.questions[i].entry.Cursor.Seq, Option: option})
		close(q.questions[i].closed)
		q.questions = slices.Delete(q.questions, i, i+1)
	}
}

// noteCancelled closes the questions that were answered without their policy.
func (q *sequence) noteCancelled() {
	if q == nil {
		return
	}
	for _, open := range slices.Clone(q.questions) {
		if !open.request.Owed() {
			q.answered(open.request, nil)
		}
	}
}

// awaitCancel tells watchers of a cancelled question even if its policy does not
// return. ctx is the policy's. Call it without the lock.
func (q *sequence) awaitCancel(ctx context.Context, s *Session) (stop func() bool) {
	if q == nil {
		return func() bool { return false }
	}
	return context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		q.noteCancelled()
	})
}

// warned needs no lock. Repeats are not left out: the first may have been another
// session's.
func (q *sequence) warned(kind WarningKind, message, detail string) {
	if q == nil {
		return
	}
	e := Entry{Kind: EntryWarning, Time: time.Now().UTC(), Warning: &Warning{Kind: kind, Message: message, Detail: cleanDetail(q.secrets, detail)}}
	q.entries.Append(e, entrySize+e.size())
}

func (q *sequence) ended(cause error) {
	if q == nil {
		return
	}
	q.releaseText()
	for len(q.questions) > 0 {
		q.answered(q.questions[0].request, nil)
	}
	if errors.Is(cause, ErrClosed) {
		cause = nil
	}
	e := Entry{Kind: EntrySessionEnd, Time: time.Now().UTC(), Error: q.secrets.Known(errorText(cause))}
	q.entries.Close(e, entrySize+e.size())
}
