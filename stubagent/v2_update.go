package stubagent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// frameOf returns the frame for an update, in the version that is spoken.
func (s *script) frameOf(update jsontext.Value) []byte {
	if s.v2.Load() {
		update = s.updateV2(update)
	}
	return s.updateFrame(s.sessionID, update)
}

// updateV2 translates an update of v1. Any other JSON stays as it is.
func (s *script) updateV2(update jsontext.Value) jsontext.Value {
	u, e := objectOf(update), s.exchange
	switch kind := textAt(update, "sessionUpdate"); kind {
	case "user_message_chunk", "agent_message_chunk", "agent_thought_chunk":
		if u["messageId"] != nil {
			return update
		}
		if isUsers := kind == "user_message_chunk"; e.usersTurn.Swap(isUsers) != isUsers {
			e.messages.Add(1)
		}
		u["messageId"] = fmt.Sprintf("%s-%d-%d", strings.TrimSuffix(kind, "_chunk"), e.position, e.messages.Load())
	case "tool_call":
		e.messages.Add(1)
		u["sessionUpdate"] = "tool_call_update"
		fallthrough
	case "tool_call_update":
		u.eachObject("content", diffV2)
	case "plan":
		u["sessionUpdate"], u["plan"] = "plan_update", object{"type": "items", "planId": "plan", "entries": u["entries"]}
		delete(u, "entries")
	case "available_commands_update":
		u.eachObject("availableCommands", func(command object) {
			if input := objectOf(encode(command["input"])); input != nil && input["type"] == nil {
				command["input"] = input.with("type", "text")
			}
			if command["type"] == nil {
				command["type"] = "command"
			}
		})
	case "current_mode_update":
		var options []object
		s.withSession(s.sessionID, func(known *session) { options = s.configOptions(known) })
		if len(options) == 0 {
			return update
		}
		options[0]["currentValue"] = u["currentModeId"]
		u = object{"sessionUpdate": "config_option_update", "configOptions": options}
		fallthrough
	case "config_option_update":
		optionsV2(u)
	default:
		return update
	}
	return encode(u)
}

// diffV2 turns a diff of v1 into a change, and a patch of one hunk.
func diffV2(item object) {
	v1 := encode(item)
	path := textAt(v1, "path")
	if textAt(v1, "type") != "diff" || path == "" {
		return
	}
	operation, oldName, old := "add", "/dev/null", ""
	if valueAt(v1, "oldText").Kind() == '"' {
		operation, oldName, old = "modify", path, textAt(v1, "oldText")
	}
	var ranges, body string
	for i, text := range []string{old, textAt(v1, "newText")} {
		sign, lines := "-+"[i:i+1], slices.Collect(strings.Lines(text))
		ranges += fmt.Sprintf("%s%d,%d ", sign, min(1, len(lines)), len(lines))
		if len(lines) > 0 {
			body += sign + strings.Join(lines, sign)
		}
		if text != "" && !strings.HasSuffix(text, "\n") {
			body += "\n\\ No newline at end of file\n"
		}
	}
	for _, name := range []string{"path", "oldText", "newText"} {
		delete(item, name)
	}
	item["changes"] = []object{{"operation": operation, "path": path}}
	item["patch"] = object{"format": "git_patch", "text": fmt.Sprintf("diff --git %[1]s %[1]s\n--- %[2]s\n+++ %[1]s\n@@ %[3]s@@\n%[4]s", path, oldName, ranges, body)}
}
