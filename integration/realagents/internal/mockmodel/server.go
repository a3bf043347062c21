package mockmodel

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Handler returns the model's HTTP handler. It accepts any key.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", serve(anthropic{}))
	mux.Handle("POST /v1/responses", serve(responses{}))
	mux.Handle("POST /v1beta/models/{call}", serve(google{}))
	mux.Handle("POST /v1/chat/completions", serve(chat{}))
	return mux
}

// dialect is one vendor's API, with the tools of the agent that calls it.
type dialect interface {
	parse(r *http.Request) (*conversation, error)
	beginText(s *stream)
	word(s *stream, word string)
	endText(s *stream, text string)
	// builtin returns the agent's own tool for a run or a write, and its arguments.
	builtin(c *conversation, r reply) (t tool, arguments string)
	// callTool sends a whole response that calls a tool.
	callTool(s *stream, t tool, arguments string)
}

func serve(d dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c, err := d.parse(r)
		if err != nil {
			refuse(w, err.Error())
			return
		}
		next := c.decide()
		if next.action == fail {
			refuse(w, "the mock was told to fail")
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		s := &stream{w: w, id: rand.Text(), model: c.model}
		switch next.action {
		case run, write:
			t, arguments := d.builtin(c, next)
			d.callTool(s, t, arguments)
			return
		case call:
			d.callTool(s, next.tool, next.text)
			return
		}
		d.beginText(s)
		for word := range strings.SplitAfterSeq(next.text, " ") {
			d.word(s, word)
		}
		if next.action == hang {
			// The server notices a hang-up only once the body has been read.
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return
		}
		d.endText(s, next.text)
	}
}

func refuse(w http.ResponseWriter, why string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	_, _ = fmt.Fprintf(w, `{"type":"error","error":{"code":400,"type":"invalid_request_error","message":%s}}`, quote(why))
}

// stream writes the server-sent events of one response.
type stream struct {
	w     http.ResponseWriter
	id    string
	model string
}

// data sends a JSON template, each %s filled with a value as a JSON string.
// A failed write means that the agent hung up, which it is free to do.
func (s *stream) data(template string, values ...string) {
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", fill(template, values...))
	_ = http.NewResponseController(s.w).Flush()
}

// event is data for the APIs that name each event, outside it and within.
// The template holds the members that follow "type".
func (s *stream) event(name, members string, values ...string) {
	_, _ = fmt.Fprintf(s.w, "event: %s\n", name)
	if members != "" {
		members = "," + members
	}
	s.data(`{"type":`+quote(name)+members+`}`, values...)
}

func fill(template string, values ...string) string {
	quoted := make([]any, len(values))
	for i, v := range values {
		quoted[i] = quote(v)
	}
	return fmt.Sprintf(template, quoted...)
}

func quote(s string) string {
	b, _ := json.Marshal(s) // A string always encodes.
	return string(b)
}

// named is a tool in a request. Codex nests tools in namespaces.
type named struct {
	Name  string  `json:"name"`
	Tools []named `json:"tools"`
}

func (c *conversation) offer(namespace string, tools []named) {
	for _, t := range tools {
		if t.Tools != nil {
			c.offer(t.Name, t.Tools)
		} else {
			c.tools = append(c.tools, tool{name: t.Name, namespace: namespace})
		}
	}
}

// content is a message's body, which these APIs spell as a string or as a
// list of blocks.
type content []block

type block struct {
	Type    string  `json:"type"`
	Text    string  `json:"text"`
	Content content `json:"content"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) text() string {
	texts := make([]string, len(c))
	for i, b := range c {
		texts[i] = b.Text
	}
	return strings.Join(texts, "\n")
}
