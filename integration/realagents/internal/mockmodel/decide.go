package mockmodel

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	// Greeting answers a prompt without a directive, and every side request.
	Greeting = "Hello from the mock."
	// ToolReply starts the answer to a tool's result.
	ToolReply = "The tool said: "
)

// conversation is a request with its API's spelling taken off.
type conversation struct {
	model   string
	tools   []tool
	entries []entry
}

// A tool is one that the agent offers to the model.
type tool struct {
	name      string
	namespace string // only Codex has these
	params    []string
}

// find returns the tool of that name, or else the first whose name ends in it.
// Each agent puts a prefix of its own before the name of an MCP tool. Some do
// not list those, so any other name is taken as it is, or as NAMESPACE.NAME.
func (c *conversation) find(name string) tool {
	for _, matches := range []func(string, string) bool{strings.EqualFold, strings.HasSuffix} {
		if i := slices.IndexFunc(c.tools, func(t tool) bool { return matches(t.name, name) }); i >= 0 {
			return c.tools[i]
		}
	}
	if namespace, name, ok := strings.Cut(name, "."); ok {
		return tool{name: name, namespace: namespace}
	}
	return tool{name: name}
}

func (c *conversation) toolNames() string {
	var names []string
	for _, t := range c.tools {
		if t.name != "" { // a vendor's own tool has only a type
			names = append(names, t.name)
		}
	}
	return strings.Join(names, " ")
}

type entry struct {
	from speaker
	text string
}

type speaker int

const (
	fromUser speaker = iota
	fromModel
	fromTool
)

func (c *conversation) add(from speaker, text string) {
	c.entries = append(c.entries, entry{from, text})
}

// reply is what the model does next.
type reply struct {
	action action
	text   string // the words, the command, the file's content or the call's arguments
	path   string // of the file
	tool   tool   // of a call
}

type action int

const (
	say action = iota
	hang
	fail
	run
	write
	call
)

var directive = regexp.MustCompile(`mock:(say|run|write|call|tools|hang|model|recall|fail)\b ?(.*)`)

// decide answers the newest directive or tool result that the model has not
// answered yet. Agents surround a prompt with text of their own, so that is
// not always the last entry.
func (c *conversation) decide() reply {
	if len(c.tools) == 0 {
		return reply{text: Greeting}
	}
	for _, e := range slices.Backward(c.entries) {
		switch e.from {
		case fromModel:
			return reply{text: Greeting}
		case fromTool:
			return reply{text: ToolReply + e.text}
		case fromUser:
			if all := directive.FindAllStringSubmatch(e.text, -1); all != nil {
				last := all[len(all)-1]
				return c.obey(last[1], strings.TrimSpace(last[2]))
			}
		}
	}
	return reply{text: Greeting}
}

func (c *conversation) obey(verb, rest string) reply {
	switch verb {
	case "run":
		return reply{action: run, text: rest}
	case "write":
		path, text, _ := strings.Cut(rest, " ")
		return reply{action: write, path: path, text: text + "\n"}
	case "call":
		name, arguments, _ := strings.Cut(rest, " ")
		return reply{action: call, tool: c.find(name), text: cmp.Or(arguments, "{}")}
	case "tools":
		return reply{text: c.toolNames()}
	case "hang":
		return reply{action: hang, text: rest}
	case "fail":
		return reply{action: fail}
	case "model":
		return reply{text: c.model}
	case "recall":
		return reply{text: "I said: " + strings.Join(c.said(), ", ")}
	default:
		return reply{text: rest}
	}
}

func (c *conversation) said() []string {
	var texts []string
	for _, e := range c.entries {
		if m := directive.FindStringSubmatch(e.text); e.from == fromUser && m != nil && m[1] == "say" {
			texts = append(texts, strings.TrimSpace(m[2]))
		}
	}
	return texts
}
