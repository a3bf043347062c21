package redact

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient accepts what a peer may send and a strict parser would refuse.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// A place is what the members around a string say about it.
type place struct {
	private  bool // describes an MCP server or a login
	settings bool // inside "env" or "headers"
	meta     bool // inside "_meta", where vendors put keys
	args     bool // inside "args"
	terminal bool // in a frame about a terminal, whose output ACP v2 sends as base64
}

func (p place) inside(member string) place {
	switch member {
	case "mcpServers", "authMethods":
		p.private = true
	case "env", "headers":
		p.settings = true
	case "_meta":
		p.meta = true
	case "args":
		p.args = true
	}
	return p
}

// Frame returns a JSON frame without its credentials. A credential that it
// finds by its place, such as an MCP server's header, is added to the store.
func (s *Store) Frame(frame []byte) (jsontext.Value, error) {
	s.trimLearned() // not during the walk, which ends when it learns nothing
	for {
		var out bytes.Buffer
		w := walk{s, new(false), jsontext.NewDecoder(bytes.NewBuffer(frame), lenient), jsontext.NewEncoder(&out, lenient)}
		// A secret found late in the frame may also stand earlier in it.
		if err := w.value(place{terminal: bytes.Contains(frame, []byte(`"terminalId"`))}, ""); err != nil || !*w.learned {
			return bytes.TrimSpace(out.Bytes()), err
		}
	}
}

// A walk copies a frame token by token, which keeps order and numbers exact.
type walk struct {
	*Store
	learned *bool
	in      *jsontext.Decoder
	out     *jsontext.Encoder
}

// value copies the next value, which goes by name.
func (w walk) value(at place, name string) error {
	token, err := w.in.ReadToken()
	if err != nil {
		return err
	}
	kind := token.Kind()
	if kind == '"' {
		token = jsontext.String(w.named(at, name, token.String()))
	}
	if err := w.out.WriteToken(token); err != nil {
		return err
	}
	switch kind {
	case '{':
		return w.members(at)
	case '[':
		return w.elements(at, name)
	}
	return nil
}

func (w walk) members(at place) error {
	for w.in.PeekKind() != '}' {
		token, err := w.in.ReadToken()
		if err != nil {
			return err
		}
		member := token.String()
		if err := w.out.WriteToken(jsontext.String(w.Line(member))); err != nil {
			return err
		}
		if err := w.value(at.inside(member), member); err != nil {
			return err
		}
	}
	return w.value(at, "")
}

func (w walk) elements(at place, name string) error {
	previous := ""
	for w.in.PeekKind() != ']' {
		var err error
		switch kind := w.in.PeekKind(); {
		case at.settings && kind == '{':
			err = w.setting(at)
		case (at.args || at.settings) && kind == '"':
			previous, err = w.argument(previous)
		default:
			err = w.value(at, name)
		}
		if err != nil {
			return err
		}
	}
	return w.value(at, "")
}

// setting copies a {"name","value"} pair, whose members come in any order.
func (w walk) setting(at place) error {
	var pair map[string]jsontext.Value
	if err := json.UnmarshalDecode(w.in, &pair); err != nil {
		return err
	}
	name, _ := jsontext.AppendUnquote(nil, pair["name"])
	for member, value := range pair {
		var out bytes.Buffer
		inner := walk{w.Store, w.learned, jsontext.NewDecoder(bytes.NewBuffer(value), lenient), jsontext.NewEncoder(&out, lenient)}
		where, as := at, member
		switch member {
		case "name":
			where = place{}
		case "value":
			as = string(name)
		}
		if err := inner.value(where, as); err != nil {
			return err
		}
		pair[member] = out.Bytes()
	}
	return json.MarshalEncode(w.out, pair, json.Deterministic(true))
}

// argument copies a word of a command line, and returns it.
func (w walk) argument(previous string) (string, error) {
	token, err := w.in.ReadToken()
	if err != nil {
		return "", err
	}
	word := token.String()
	shown := word
	if name, start := secretArgument(previous, word); name != "" {
		shown = word[:start] + w.hide(name, strings.TrimSpace(word[start:]))
	}
	return word, w.out.WriteToken(jsontext.String(w.Line(shown)))
}

// named redacts a string. Every setting of a server or a login goes, since
// nothing says which are secret. A terminal's harmless variables stay, so
// that a replay runs the same command.
func (w walk) named(at place, name, value string) string {
	if at.settings && at.private || (at.settings || at.meta) && namesCredential(name) {
		return w.hide(name, value)
	}
	if at.terminal && name == "data" {
		if output, err := base64.StdEncoding.DecodeString(value); err == nil {
			if clean := w.Line(string(output)); clean != string(output) {
				return base64.StdEncoding.EncodeToString([]byte(clean))
			}
		}
	}
	return w.Line(value)
}

func (w walk) hide(name, value string) string {
	*w.learned = w.learn(secretsIn(name, value)) || *w.learned
	return Mark
}
