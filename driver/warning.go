package driver

import (
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/internal/redact"
)

// A WarningKind says what a [Warning] is about. Later releases may add kinds.
type WarningKind string

// The kinds of warning.
const (
	// WarningNoise is for output of the agent's that is no message, such as a
	// banner or a log line.
	WarningNoise WarningKind = "noise"
	// WarningMalformed is for a message that is not valid JSON or JSON-RPC.
	WarningMalformed WarningKind = "malformed"
	// WarningUndecoded is for an update or notification that could not be decoded.
	WarningUndecoded WarningKind = "undecoded"
	// WarningUnknownMethod is for a method that is not ACP's, does not start with
	// the underscore of an extension, and has no hook to go to.
	WarningUnknownMethod WarningKind = "unknown_method"
	// WarningUnknownID is for an answer to no open request.
	WarningUnknownID WarningKind = "unknown_id"
	// WarningUnknownSession is for an update or a question from a session that
	// is not open.
	WarningUnknownSession WarningKind = "unknown_session"
	// WarningRefused is for a request of the agent's that was refused or failed,
	// unless the caller's own hook refused it.
	WarningRefused WarningKind = "refused"
	// WarningTerminalEnded is for a finished terminal whose background processes
	// were ended to stay within [Terminals.MaxPerSession].
	WarningTerminalEnded WarningKind = "terminal_ended"
	// WarningSettingChanged is for a mode, model or option that the caller chose
	// and the agent later changed, and for an MCP server that it replaced with
	// another session's.
	WarningSettingChanged WarningKind = "setting_changed"
	// WarningHookSkipped is for a Turn.Wait that returned before OnUpdate had seen
	// the turn, because one call of OnUpdate may have been waiting for it.
	WarningHookSkipped WarningKind = "hook_skipped"
	// WarningUnchecked is for the answer to a form that was sent although part of
	// its schema could not be applied.
	WarningUnchecked WarningKind = "unchecked"
	// WarningUpdatesSplit is for a loop over [Turn.Updates] that began while another
	// was running, or after the updates were dropped.
	WarningUpdatesSplit WarningKind = "updates_split"
	// WarningReplaced is for a message of the reply that an agent of ACP v2 replaced.
	// Its old chunks were delivered too, but [Result] has only the new text.
	WarningReplaced WarningKind = "replaced"
)

// A Warning tells of something that was dropped, refused or mended, and that no
// error reports. It goes to [Options.Logger], to [Options.OnEvent], and to the
// watchers of its session, who also get its repeats.
//
// The same warning is given once in ten minutes, and at most 100 of one kind are.
// The others are counted. The count comes before [EventExit], or with the first
// warning after those ten minutes.
type Warning struct {
	_ [0]func() // not comparable, so that it may gain any kind of field

	Kind WarningKind
	// Message says what happened, in words that may change.
	Message string
	// Detail names the cause, and may quote the agent. It is one short line, with
	// no credential and no control character.
	Detail string
	// Repeats is 0, except in the count of a kind's warnings that were not given.
	Repeats int
}

const (
	warningPeriod      = 10 * time.Minute
	maxWarningsPerKind = 100
	maxDetailBytes     = 400
	// maxRedactedBytes is how much of a detail is redacted before it is cut to
	// size. Cutting first could split a secret.
	maxRedactedBytes = 16 << 10
)

// warn gives the caller a warning, unless it is a repeat. s may be nil. It calls
// the Logger, so hold no lock that the caller's code could want.
func (a *Agent) warn(s *Session, kind WarningKind, message, detail string) {
	if s != nil {
		s.sequence.warned(kind, message, detail)
	}
	a.warnQuoting(s, kind, message, detail, nil)
}

// warnQuoting adds an example to the detail. A repeat may have another.
func (a *Agent) warnQuoting(s *Session, kind WarningKind, message, detail string, example []byte) {
	if a.log == silent && a.opts.OnEvent == nil {
		return
	}
	detail = detail[:min(len(detail), maxRedactedBytes)]
	a.reportRepeats(warningPeriod)
	if !a.warnings.admit(kind, message, detail) {
		return
	}
	if example != nil {
		detail += ": " + string(example[:min(len(example), maxRedactedBytes)])
	}
	detail = cleanDetail(&a.secrets, detail)
	a.log.Warn(message, "cause", detail)
	a.emitSized(Event{Kind: EventWarning, Session: s, Warning: &Warning{Kind: kind, Message: message, Detail: detail}}, eventSize+len(detail))
}

// cleanDetail makes text fit for [Warning.Detail].
func cleanDetail(secrets *redact.Store, text string) string {
	text = plain.Line(secrets.Text(text[:min(len(text), 2*maxRedactedBytes)]))
	if len(text) > maxDetailBytes {
		text = strings.ToValidUTF8(text[:maxDetailBytes], "") + "…"
	}
	return text
}

// reportRepeats ends the period, if it has lasted that long.
func (a *Agent) reportRepeats(period time.Duration) {
	const message = "more warnings were counted and not shown"
	kinds := a.warnings.reset(period)
	if kinds == nil {
		return
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		if n := kinds[kind].repeats; n > 0 {
			a.log.Warn(message, "kind", string(kind), "count", n)
			a.emitSized(Event{Kind: EventWarning, Warning: &Warning{Kind: kind, Message: message, Repeats: n}}, eventSize)
		}
	}
}

// A warningLog remembers the warnings of one period.
type warningLog struct {
	mu    sync.Mutex
	began time.Time
	kinds map[WarningKind]givenWarnings
}

type givenWarnings struct {
	sums    []uint64
	repeats int
}

var warningSeed = maphash.MakeSeed()

// admit reports whether to give the warning, and counts it if not.
func (l *warningLog) admit(kind WarningKind, message, detail string) bool {
	sum := maphash.Comparable(warningSeed, [2]string{message, detail})
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.kinds == nil {
		l.began, l.kinds = time.Now(), map[WarningKind]givenWarnings{}
	}
	given := l.kinds[kind]
	fresh := len(given.sums) < maxWarningsPerKind && !slices.Contains(given.sums, sum)
	if fresh {
		given.sums = append(given.sums, sum)
	} else {
		given.repeats++
	}
	l.kinds[kind] = given
	return fresh
}

func (l *warningLog) reset(period time.Duration) (kinds map[WarningKind]givenWarnings) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.began) >= period {
		kinds, l.kinds = l.kinds, nil
	}
	return kinds
}
