package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/recent"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/remotedir"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/view"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/internal/redact"
)

// A history is what a run knows of its session's past, and keeps for the next run.
type history struct {
	note recent.Session // without a session id if the session has no note yet
	// replayed is the last exchange among the updates that a load replays.
	replayed struct {
		sync.Mutex
		prompt, reply string
	}

	stateDir string // empty if notes cannot be kept
	secrets  redact.Store
}

// findSession looks up the session that --continue or --resume means.
func (r *run) findSession(command []string) error {
	agent, dir := agentIdentity(r.agentName, command), r.dir()
	r.history.note.Agent = agent
	switch err := r.checkRemoteCwd(); {
	case err != nil:
		return err
	case r.resume != "" && r.continues:
		return usagef("give --continue or --resume, not both")
	case r.resume == "" && !r.continues, agent == "":
		return nil
	}
	sessions, err := r.recentSessions(dir, agent)
	i := slices.IndexFunc(sessions, func(s recent.Session) bool { return r.continues || string(s.Bookmark.SessionID) == r.resume })
	switch {
	case i >= 0:
		r.history.note = sessions[i]
	case r.continues && err != nil:
		return usagef("--continue: %w", err)
	case r.continues:
		dir, _ = remotedir.Abs(dir)
		return usagef("--continue: %s has had no session in %s; see acpdrive sessions --all", agent, dir)
	}
	if !r.continues {
		return nil
	}
	if len(r.addDirs) == 0 {
		r.addDirs = r.history.note.Bookmark.AdditionalDirs // now, so that confinement knows of them
	}
	return r.checkSameMount(r.history.note)
}

// openSession opens the session, and gives it its options.
func (r *run) openSession(agent *driver.Agent, cfg driver.SessionConfig, converses bool) (err error) {
	ctx, cancel := r.startContext(r.ctx)
	defer cancel()
	id, bookmark := acp.SessionID(r.resume), r.history.note.Bookmark
	switch {
	case r.continues:
		cfg.Dir = bookmark.Dir // some agents file a session under the very path
		if r.session, err = agent.RestoreSession(ctx, bookmark, cfg); errors.Is(err, driver.ErrSessionNotFound) {
			err = fmt.Errorf("%w\nthe agent no longer has session %s; leave out --continue to start a new one", err, bookmark.SessionID)
		}
	case id == "":
		r.session, err = agent.NewSession(ctx, cfg)
	case converses && bookmark.SessionID == "" && agent.Capabilities().LoadSession:
		// With no note of the session, only a replay can show its last exchange.
		if r.session, err = agent.LoadSession(ctx, id, cfg); err == nil || !agent.Capabilities().ResumeSession || ctx.Err() != nil {
			break
		}
		r.session, err = agent.ResumeSession(ctx, id, cfg)
	default:
		r.session, err = agent.ReopenSession(ctx, id, cfg)
	}
	if err == nil {
		err = r.setOptions(ctx, r.session)
	}
	if err == nil && r.format != formatJSON {
		r.tellSession()
	}
	return err
}

func (r *run) tellSession() {
	text := "session " + string(r.session.ID())
	if origin := r.session.Origin(); origin != driver.OriginNew {
		text += " (" + string(origin) + ")"
	}
	if state := r.session.State(); r.continues {
		text += also(state.Mode != "", "mode "+state.Mode) + also(state.Model != "", "model "+state.Model)
	}
	r.console.Note(console.Line{Text: plain.Line(text), TextStyle: console.Dim})
}

// takeReplay is given every update, and keeps the last exchange of a replay.
func (h *history) takeReplay(n driver.SessionUpdate) {
	const enough = 4 << 10
	if !n.Replayed {
		return
	}
	last := &h.replayed
	last.Lock()
	defer last.Unlock()
	switch u := n.Update.(type) {
	case *acp.UserMessageChunk:
		if last.reply != "" {
			last.prompt, last.reply = "", ""
		}
		last.prompt += acp.TextOf(u.Content)
		last.prompt = last.prompt[:min(len(last.prompt), enough)]
	case *acp.AgentMessageChunk:
		last.reply += acp.TextOf(u.Content)
		last.reply = last.reply[max(0, len(last.reply)-enough):]
	case *acp.ToolCall:
		last.reply += "\n"
	}
}

// lastExchange returns the lines that remind the user where they left off.
func (h *history) lastExchange() (lines []console.Line) {
	const promptLines, replyLines = 4, 12
	h.replayed.Lock()
	defer h.replayed.Unlock()
	prompt, reply := h.note.Prompt, h.note.Reply
	if prompt == "" {
		prompt, reply = h.replayed.prompt, h.replayed.reply
	}
	if prompt = view.LastLines(prompt, promptLines); prompt != "" {
		lines = append(lines, console.Line{}, console.Line{Mark: "> ", MarkStyle: console.Dim, Text: prompt, TextStyle: console.Dim})
	}
	if reply = view.LastLines(reply, replyLines); reply != "" {
		lines = append(lines, console.Line{Text: reply, TextStyle: console.Dim})
	}
	return lines
}

// notePrompt saves the session before its turn, so that it can be continued after a kill.
func (r *run) notePrompt(text string) {
	r.history.note.Prompt, r.history.note.Reply = r.history.secrets.Known(text), ""
	r.saveNote()
}

func (r *run) noteReply(result driver.Result) {
	const enough = 64 << 10 // far more than a note keeps, so that no secret is cut before it is hidden
	var reply string
	for i := len(result.Messages) - 1; i >= 0 && len(reply) < enough; i-- {
		message := result.Messages[i]
		reply = strings.TrimSpace(message[max(0, len(message)-enough):] + "\n" + reply)
	}
	r.history.note.Reply = r.history.secrets.Known(reply)
	r.saveNote()
}

// saveNote does nothing for a session that has had no prompt, since most agents
// could not reopen it.
func (r *run) saveNote() {
	h := &r.history
	if h.stateDir == "" || h.note.Prompt == "" {
		return
	}
	h.note.Bookmark, h.note.RemoteCwd, h.note.UsedAt = r.session.Bookmark(), r.mountedAt(), time.Now().UTC()
	if err := recent.In(h.stateDir).Save(h.note); err != nil {
		r.warnf("--continue will not know of this session: %v", err)
		h.stateDir = ""
	}
}
