package stubagent

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var builtinVariables = []string{"prompt", "session", "cwd", "mode", "model", "request", "count", "answer", "i", "pid", "child", "env"}

// expand replaces each ${reference} with what lookup gives for it.
func expand(text string, lookup func(reference string) string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		reference, rest, closed := strings.Cut(after, "}")
		switch {
		case found && strings.HasSuffix(before, "$"):
			out.WriteString(before + "{")
			text = after
		case closed:
			out.WriteString(before + lookup(reference))
			text = rest
		default:
			return out.String() + text
		}
	}
}

func (s *script) variable(reference string) jsontext.Value {
	name, path, _ := strings.Cut(reference, ".")
	var text string
	switch name {
	case "prompt":
		text = s.prompt
	case "session":
		text = s.sessionID
		if id, ok := strings.CutPrefix(path, "options."); ok {
			text = s.setting(s.sessionID, id)
		}
	case "cwd":
		text = s.dir()
	case "mode", "model":
		text = s.setting(s.sessionID, name)
	case "request":
		return valueAt(s.exchange.frame, path)
	case "count":
		text = strconv.Itoa(s.exchange.count)
	case "i":
		text = strconv.Itoa(s.round)
	case "pid":
		text = strconv.Itoa(os.Getpid())
	case "env":
		text = os.Getenv(path)
	default:
		return valueAt(s.kept[name], path)
	}
	return encode(text)
}

func (s *script) text(text string) string {
	return expand(text, func(reference string) string { return textAt(s.variable(reference), "") })
}

func (s *script) json(value JSON) jsontext.Value {
	return mapStrings(jsontext.Value(value), func(text string, isName bool) jsontext.Value {
		if !strings.Contains(text, "${") {
			return nil
		}
		if !isName && strings.HasPrefix(text, "${") && strings.Index(text, "}") == len(text)-1 {
			if whole := s.variable(text[2 : len(text)-1]); whole != nil {
				return whole
			}
		}
		return encode(s.text(text))
	})
}

// isAbs takes a Unix path on Windows too, where the stub may stand in for a remote agent.
func isAbs(path string) bool { return filepath.IsAbs(path) || strings.HasPrefix(path, "/") }

// path does not clean its result: a scenario may mean the ".." in it.
func (s *script) path(path string) string {
	if path = s.text(path); isAbs(path) {
		return path
	}
	return strings.TrimSuffix(s.dir(), string(filepath.Separator)) + string(filepath.Separator) + path
}

func (s *script) dir() string {
	return cmp.Or(s.exchange.params.Cwd, s.setting(s.sessionID, "cwd"), s.workdir)
}

func (s *script) keep(name string, answer jsontext.Value) {
	s.kept["answer"] = answer
	if name != "" {
		s.kept[name] = answer
	}
}

// keepOutcome keeps the answer of work that the stub did itself, or err in the
// form of an answer. Any failure also fails the open tool call.
func (s *script) keepOutcome(name string, answer jsontext.Value, err error) {
	if err != nil {
		answer = encode(object{"error": rpcError{Code: codeInternal, Message: err.Error()}})
	}
	s.keep(name, answer)
	if s.tool != nil && (valueAt(answer, "error") != nil || offered(answer, "result.isError")) {
		s.tool.failed.Store(true)
	}
}
