package ext

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// Output is what one part of a message says about a command.
type Output struct {
	Command   string // the command line, if this part has it
	Text      string
	HasText   bool
	Appends   bool // Text follows the earlier output, and does not replace it
	Truncated bool
	ExitCode  *int
}

// TerminalMeta reads the _meta in which Codex and pi tell of their own
// terminals. It reports whether the _meta is about one.
func TerminalMeta(meta []byte) (out Output, ok bool) {
	s := jsonscan.New(meta)
	if len(meta) == 0 || !s.Object() {
		return out, false
	}
	var snapshot, delta Output
	for key, more := s.Key(); more; key, more = s.Key() {
		value := s.Raw()
		switch string(key) {
		case "terminal_info":
			out.Command, _ = text(at(value, "command")) // ours, for the terminals of ACP v2
		case "terminal_output", "terminal_output_delta":
			delta.Text, delta.HasText = text(at(value, "data"))
		case "terminal_output_snapshot": // ours, for the terminals of ACP v2
			snapshot.Text, snapshot.HasText = text(at(value, "data"))
			out.Truncated = isTrue(at(value, "truncated"))
		case "terminal_exit":
			out.ExitCode = integer(at(value, "exit_code"))
		default:
			continue
		}
		ok = true
	}
	out.Text, out.HasText, out.Appends = snapshot.Text+delta.Text, snapshot.HasText || delta.HasText, !snapshot.HasText
	if out.ExitCode != nil {
		// pi says 1 for every failure, and puts the real code in the text.
		if before, code := cutCode(out.Text, "\n\nCommand exited with code ", ""); code != nil && *out.ExitCode == 1 {
			out.Text, out.ExitCode = before, code
		}
		out.Text = withoutPlaceholder(out.Text)
	}
	return out, ok
}

// EditOutput passes the output that [TerminalMeta] reads through edit. It returns
// meta itself unless edit changed some.
func EditOutput(meta []byte, edit func(text string, appends bool) string) (_ []byte, changed bool) {
	if !bytes.Contains(meta, []byte("terminal_output")) {
		return meta, false
	}
	for _, key := range []string{"terminal_output_snapshot", "terminal_output", "terminal_output_delta"} {
		if old, ok := text(at(meta, key, "data")); ok {
			if edited := edit(old, key != "terminal_output_snapshot"); edited != old {
				meta, changed = withString(meta, edited, key, "data"), true
			}
		}
	}
	return meta, changed
}

// OutputMeta returns a _meta that appends text to a command's output.
func OutputMeta(text string) []byte { return withString(nil, text, "terminal_output_delta", "data") }

// EditTerminalText is EditOutput for an update about a terminal that no call shows.
// edit is also given the terminal's id.
func EditTerminalText(update []byte, edit func(terminal, text string) string) (_ []byte, changed bool) {
	terminal, _ := text(at(update, "terminalId"))
	if old, ok := text(at(update, "text")); ok && terminal != "" {
		if edited := edit(terminal, old); edited != old {
			return withString(update, edited, "text"), true
		}
	}
	return update, false
}

// KindTerminalText is the kind of such an update, if it appends its text.
const KindTerminalText = "terminal_output_chunk"

// TerminalText returns an update of that kind.
func TerminalText(terminal, text string) []byte {
	return withString(withString([]byte(`{"sessionUpdate":"`+KindTerminalText+`"}`), terminal, "terminalId"), text, "text")
}

// withString returns a copy of a JSON object, with value at the path of keys.
func withString(object []byte, value string, keys ...string) (data []byte) {
	if len(keys) == 0 {
		data, _ = json.Marshal(value)
		return data
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil || members == nil {
		members = map[string]json.RawMessage{}
	}
	members[keys[0]] = withString(members[keys[0]], value, keys[1:]...)
	data, _ = json.Marshal(members)
	return data
}

// NoOutputMeta is a patch that takes out of a _meta what [TerminalMeta] would
// otherwise read a second time.
var NoOutputMeta = []byte(`{"terminal_output":null,"terminal_output_delta":null,"terminal_output_snapshot":null}`)

// WithoutRemarks returns the whole output of a command that has exited, without
// what Claude adds to it.
func WithoutRemarks(output, exitCode string) string {
	if first, rest, _ := strings.Cut(output, "\n"); first == "Exit code "+exitCode && exitCode != "0" {
		output = rest
	}
	return withoutPlaceholder(output)
}

// RawOutput reads the rawOutput of a call that runs a command.
func RawOutput(raw []byte, failed bool) (out Output) {
	if out.Text, out.HasText = text(at(raw)); out.HasText {
		first, rest, _ := strings.Cut(out.Text, "\n")
		if before, code := cutCode(first, "Exit code ", ""); failed && code != nil && before == "" { // Claude
			out.Text, out.ExitCode = rest, code
		}
		out.Text = withoutPlaceholder(out.Text)
		return out
	}
	s := jsonscan.New(raw)
	if !s.Object() {
		return out
	}
	var stdout, stderr, metadata []byte
	for key, more := s.Key(); more; key, more = s.Key() {
		switch value := s.Raw(); string(key) {
		case "output", "aggregated_output", "content":
			if !out.HasText {
				out.Text, out.HasText = text(at(value))
			}
		case "stdout":
			stdout = value
		case "stderr":
			stderr = value
		case "exitCode", "exit_code":
			out.ExitCode = integer(at(value))
		case "truncated":
			out.Truncated = isTrue(at(value))
		case "metadata": // OpenCode
			metadata = value
		}
	}
	if !out.HasText {
		first, hasFirst := text(at(stdout))
		second, hasSecond := text(at(stderr))
		out.Text, out.HasText = first+second, hasFirst || hasSecond
	}
	if !out.HasText {
		out.Text, out.HasText = text(at(metadata, "output"))
	}
	if out.ExitCode == nil {
		out.ExitCode = integer(at(metadata, "exit"))
	}
	out.Truncated = out.Truncated || isTrue(at(metadata, "truncated"))
	// Copilot ends the text with "<shellId: 0 completed with exit code 3>".
	if before, code := cutCode(out.Text, " completed with exit code ", ">"); code != nil && out.ExitCode == nil {
		if i := strings.LastIndex(before, "\n<shellId: "); i == 0 {
			out.Text, out.ExitCode = "", code
		} else if i > 0 {
			out.Text, out.ExitCode = before[:i+1], code
		}
	}
	out.Text = withoutPlaceholder(out.Text)
	return out
}

// ContentOutput reads the text in the content of a call that runs a command. Text
// that only repeats the description in rawInput is no output.
func ContentOutput(content []acp.ToolCallContent, rawInput []byte) Output {
	var parts []string
	for _, item := range content {
		if block, ok := item.(*acp.Content); ok && acp.TextOf(block.Content) != "" {
			parts = append(parts, withoutFence(acp.TextOf(block.Content)))
		}
	}
	all := strings.Join(parts, "\n")
	description, _ := text(at(rawInput, "description"))
	return Output{Text: all, HasText: all != description && all != ""}
}

// CommandLine reads the rawInput of a call that runs a command. It returns "" if
// there is no command in it.
func CommandLine(rawInput []byte) string {
	for _, key := range []string{"command", "cmd"} {
		value := at(rawInput, key)
		if line, ok := text(value); ok {
			return JoinCommand(line, words(at(rawInput, "args")))
		} else if argv := words(value); len(argv) > 0 {
			return JoinCommand(quote(argv[0]), argv[1:])
		}
	}
	return ""
}

// TitleIsCommand reports whether the agent of that name gives a command only as
// its call's title.
func TitleIsCommand(agent string) bool { return agent == "gemini-cli" || agent == "pi-acp" }

// JoinCommand appends args to a command line, quoted as for a POSIX shell.
func JoinCommand(line string, args []string) string {
	all := []string{line}
	for _, arg := range args {
		all = append(all, quote(arg))
	}
	return strings.Join(all, " ")
}

func quote(word string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./"
	if word != "" && strings.Trim(word, safe) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// maxWords is far more arguments than a system runs a command with.
const maxWords = 1 << 18

// words returns a list's items. One that is no string is given as its JSON.
func words(s jsonscan.Scanner) (all []string) {
	if !s.Array() {
		return nil
	}
	for s.Item() {
		if len(all) == maxWords {
			return append(all, "…")
		}
		item := s.Raw()
		word, ok := text(at(item))
		if !ok {
			word = string(item)
		}
		all = append(all, word)
	}
	return all
}

// cutCode cuts prefix, a number and suffix from the end of s.
func cutCode(s, prefix, suffix string) (before string, code *int) {
	body, ok := strings.CutSuffix(s, suffix)
	i := strings.LastIndex(body, prefix)
	if !ok || i < 0 {
		return s, nil
	}
	n, err := strconv.Atoi(body[i+len(prefix):])
	if err != nil {
		return s, nil
	}
	return body[:i], &n
}

// withoutPlaceholder drops what Claude, OpenCode and pi say in place of no output.
func withoutPlaceholder(output string) string {
	if output == "(no output)" || output == "(Bash completed with no output)" {
		return ""
	}
	return output
}

// withoutFence returns the inside of text that is one Markdown code block.
func withoutFence(s string) string {
	first, rest, _ := strings.Cut(s, "\n")
	inside, closed := strings.CutSuffix(strings.TrimSuffix(rest, "\n"), "\n```")
	if !closed || !strings.HasPrefix(first, "```") || strings.Contains(inside, "\n```") {
		return s
	}
	return inside
}

func integer(s jsonscan.Scanner) *int {
	digits, _ := s.Number()
	if n, err := strconv.Atoi(string(digits)); err == nil {
		return &n
	}
	return nil
}

func isTrue(s jsonscan.Scanner) bool {
	value, _ := s.Bool()
	return value
}
