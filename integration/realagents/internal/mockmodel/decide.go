package mockmodel

import (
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
	model    string
	hasTools bool
	entries  []entry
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
	text   string // the words, the command or the file's content
	path   string // of the file
}

type action int

const (
	say action = iota
	hang
	fail
	run
	write
)

var directive = regexp.MustCompile(`mock:(say|run|write|hang|model|recall|fail)\b ?(.*)`)

// decide answers the newest directive or tool result that the model has not
// answered yet. Agents surround a prompt with text of their own, so that is
// not always the last entry.
func (c *conversation) decide() reply {
	if !c.hasTools {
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
