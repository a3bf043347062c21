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
		Tools    []struct{} `json:"tools"`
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
	c := &conversation{model: model, hasTools: len(body.Tools) > 0}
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

func (g google) callTool(s *stream, r reply) {
	if r.action == write {
		g.end(s, `{"functionCall":{"name":"write_file","args":{"file_path":%s,"content":%s}}}`, r.path, r.text)
		return
	}
	g.end(s, `{"functionCall":{"name":"run_shell_command","args":{"command":%s,"description":"Run a command"}}}`, r.text)
}

func (google) end(s *stream, part string, values ...string) {
	s.data(`{"candidates":[{"index":0,"finishReason":"STOP","content":{"role":"model","parts":[`+part+`]}}],`+
		`"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":5,"totalTokenCount":15}}`, values...)
}
