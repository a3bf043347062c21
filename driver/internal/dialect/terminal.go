package dialect

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// In v2 the agent reports on its own terminals, and a call's content refers to
// one. Agents of v1 put the same in the call's _meta, so that is where it goes.

// A terminal holds what its call has not yet been told.
type terminal struct {
	call     *call // the last that showed it
	command  string
	output   []byte // may end in part of a character
	replaces bool   // output takes the place of all before it
	cut      bool   // the start of output was dropped
	exit     []byte // the JSON of the exit code
	exited   bool
	snapshot string // the whole output, if it came in one piece
}

// maxOutput is the most that waits for a call, which keeps no more itself.
const maxOutput = 1 << 20

func (t *terminal) size() int {
	size := len(t.command) + len(t.output) + len(t.snapshot) + len(t.exit)
	if t.call != nil {
		size += len(t.call.id) // the terminal may outlast it
	}
	return size
}

func (s *v2Session) terminal(session acp.SessionID, id string) *terminal {
	if s.terminals.evict == nil {
		s.terminals.evict = func(t *terminal) {
			if s.toolBytes -= t.size(); len(t.output) > 0 {
				s.sink.Dropped("the output of a terminal, because too many are open")
			}
			*t = terminal{}
		}
	}
	t, _ := s.terminals.get(session, id)
	return t
}

// showTerminals gives a call the output of the terminals in its content.
func (s *v2Session) showTerminals(c *call, content []acp.ToolCallContent) {
	for _, item := range content {
		if shown, ok := item.(*acp.Terminal); ok {
			if t := s.terminal(c.session, string(shown.TerminalID)); t.call != c {
				s.toolBytes -= t.size()
				t.call, c.showsNew = c, true
				s.toolBytes += t.size()
			}
		}
	}
}

// flushTerminals tells a call what came before it showed its terminals.
func (s *v2Session) flushTerminals(e envelope, c *call) {
	if !c.showsNew {
		return
	}
	c.showsNew = false
	for _, item := range c.content {
		if shown, ok := item.(*acp.Terminal); ok {
			s.flush(e, s.terminal(c.session, string(shown.TerminalID)))
		}
	}
}

func (s *v2Session) terminalUpdate(e envelope, raw []byte) error {
	id := text(raw, "terminalId")
	if id == "" {
		return errors.New("it has no terminalId")
	}
	encoded, snapshot, status := text(raw, "data"), at(raw, "output"), at(raw, "exitStatus")
	if snapshot != nil {
		encoded = text(snapshot, "data")
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return fmt.Errorf("its output is not base64: %w", err)
	}
	t := s.terminal(e.SessionID, id)
	s.toolBytes -= t.size()
	if command := text(raw, "command"); command != "" {
		t.command = command
	}
	if snapshot != nil {
		t.output, t.replaces, t.cut = nil, true, false
	}
	if t.output = append(t.output, data...); len(t.output) > 2*maxOutput {
		t.output, t.replaces, t.cut = slices.Clone(t.output[len(t.output)-maxOutput:]), true, true
	}
	if snapshot != nil && !t.cut {
		t.snapshot = string(data)
	} else if len(data) > 0 {
		t.snapshot = ""
	}
	if isObject(status) {
		t.exited, t.exit = true, slices.Clone(at(status, "exitCode"))
		if output := ext.WithoutRemarks(t.snapshot, string(t.exit)); output != t.snapshot {
			t.output, t.replaces = []byte(output), true
		}
		t.snapshot = ""
	}
	s.toolBytes += t.size()
	s.trimTools()
	if t.call == nil && (len(data) > 0 || t.exited) { // no call may ever show it
		// As text, and not as base64, so that secrets can be found in it.
		shown := with(with(with(raw, "data", nil), "output", nil), "text", quote(strings.ToValidUTF8(string(data), "\uFFFD")))
		s.emit(e, &acp.UnknownUpdate{Kind: acp.UpdateKind(text(raw, "sessionUpdate")), Raw: shown})
	}
	s.flush(e, t)
	return nil
}

// flush passes on what the terminal holds, if a call shows it.
func (s *v2Session) flush(e envelope, t *terminal) {
	if t.call == nil {
		return
	}
	s.toolBytes -= t.size()
	whole := len(t.output)
	if !t.exited {
		whole = wholeCharacters(t.output)
	}
	var meta builder
	if t.command != "" {
		meta = meta.add("terminal_info", builder(nil).add("command", quote(t.command)).done())
	}
	output := builder(nil).add("data", quote(strings.ToValidUTF8(string(t.output[:whole]), "\uFFFD")))
	if t.cut {
		output = output.add("truncated", []byte("true"))
	}
	if t.replaces {
		meta = meta.add("terminal_output_snapshot", output.done())
	} else if whole > 0 {
		meta = meta.add("terminal_output_delta", output.done())
	}
	if t.exit != nil {
		meta = meta.add("terminal_exit", builder(nil).add("exit_code", t.exit).done())
	}
	t.command, t.output, t.replaces, t.cut, t.exit = "", slices.Clone(t.output[whole:]), false, false, nil
	s.toolBytes += t.size()
	if meta != nil {
		u := &acp.ToolCallUpdate{ToolCallID: t.call.id, Meta: merged(t.call.meta, meta.done())}
		e.size = max(e.size, len(u.Meta))
		s.emit(e, u)
	}
}

// wholeCharacters returns the length of text without a last, unfinished character.
func wholeCharacters(text []byte) int {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				return i
			}
			break
		}
	}
	return len(text)
}
