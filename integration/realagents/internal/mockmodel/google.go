package mockmodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// google is the Gemini API, with the Gemini CLI's tools.
type google struct{}

func (google) parse(r *http.Request) (*conversation, error) {
	model, method, _ := strings.Cut(r.PathValue("call"), ":")
	if method != "streamGenerateContent" {
		return nil, fmt.Errorf("the mock has no method %q", method)
	}
	var body struct {
		Tools []struct {
			Functions []named `json:"functionDeclarations"`
		} `json:"tools"`
		Contents []struct {
			Role  string `json:"role"`
			Parts []struct {
				Text             string `json:"text"`
				FunctionResponse *struct {
					Response struct {
						Output string `json:"output"`
						Error  string `json:"error"`
					} `json:"response"`
				} `json:"functionResponse"`
			} `json:"parts"`
		} `json:"contents"`
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return nil, err
	}
	c := &conversation{model: model}
	for _, group := range body.Tools {
		c.offer("", group.Functions)
	}
	for _, m := range body.Contents {
		for _, p := range m.Parts {
			switch {
			case p.FunctionResponse != nil:
				c.add(fromTool, p.FunctionResponse.Response.Output+p.FunctionResponse.Response.Error)
			case m.Role == "user":
				c.add(fromUser, p.Text)
			default:
				c.add(fromModel, p.Text)
			}
		}
	}
	return c, nil
}

func (google) beginText(*stream) {}

func (google) word(s *stream, word string) {
	s.data(`{"candidates":[{"index":0,"content":{"role":"model","parts":[{"text":%s}]}}]}`, word)
}

func (g google) endText(s *stream, _ string) { g.end(s, `{"text":""}`) }

func (google) builtin(_ *conversation, r reply) (tool, string) {
	if r.action == write {
		return tool{name: "write_file"}, fill(`{"file_path":%s,"content":%s}`, r.path, r.text)
	}
	return tool{name: "run_shell_command"}, fill(`{"command":%s,"description":"Run a command"}`, r.text)
}

func (g google) callTool(s *stream, t tool, arguments string) {
	// The arguments are an object here, not a string, so they join the template.
	g.end(s, `{"functionCall":{"name":%s,"args":`+strings.ReplaceAll(arguments, "%", "%%")+`}}`, t.name)
}

func (google) end(s *stream, part string, values ...string) {
	s.data(`{"candidates":[{"index":0,"finishReason":"STOP","content":{"role":"model","parts":[`+part+`]}}],`+
		`"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":5,"totalTokenCount":15}}`, values...)
}
