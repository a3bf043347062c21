package schematest

import (
	"strings"
	"testing"
)

// frames reads lines that start with > for a frame to the agent, or <.
func frames(lines ...string) (out []Frame) {
	for _, line := range lines {
		dir := map[byte]Direction{'>': ToAgent, '<': FromAgent}[line[0]]
		out = append(out, Frame{dir, []byte(`{"jsonrpc":"2.0",` + line[1:] + `}`)})
	}
	return out
}

const prompt = `>"id":1,"method":"session/prompt","params":{"sessionId":"s","prompt":[]}`

func TestCheckPassesAConversationInWhichBothSidesUseOneID(t *testing.T) {
	err := Load(t).Check(frames(
		prompt,
		`<"id":1,"method":"fs/read_text_file","params":{"sessionId":"s","path":"/a"}`,
		`<"method":"$/cancel_request","params":{"requestId":1}`,
		`>"id":1,"result":{"content":""}`,
		`<"id":"x","method":"_vendor/ping"`,
		`>"id":"x","error":{"code":-32601,"message":"no"}`,
		`>"id":null,"error":{"code":-32700,"message":"no"}`,
		`<"id":1,"result":{"stopReason":"end_turn"}`,
	))
	if err != nil {
		t.Error(err)
	}
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	schema := Load(t)
	for want, conversation := range map[string][]Frame{
		"missing property 'prompt'":     frames(`>"id":1,"method":"session/prompt","params":{"sessionId":"s"}`),
		"missing property 'stopReason'": frames(prompt, `<"id":1,"result":{}`),
		"missing property 'message'":    frames(prompt, `<"id":1,"error":{"code":1}`),
		"either a result or an error":   frames(prompt, `<"id":1`),
		"no open request":               frames(prompt, `>"id":1,"result":{}`),
		"already in use":                frames(prompt, prompt),
		"goes the other way":            frames("<" + prompt[1:]),
		"unknown method":                frames(`>"method":"session/nap"`),
		"needs an id":                   frames(`>"method":"logout"`),
		"must have no id":               frames(`>"id":1,"method":"session/cancel"`),
		"jsonrpc is not":                {{ToAgent, []byte(`{"method":"_x"}`)}},
		"unknown direction":             {{"up", []byte(`{}`)}},
	} {
		if err := schema.Check(conversation); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCheckFromJudgesOneSide(t *testing.T) {
	schema, conversation := Load(t), frames(prompt, `<"id":1,"result":{}`)
	if err := schema.CheckFrom(ToAgent, conversation); err != nil {
		t.Error(err)
	}
	if schema.CheckFrom(FromAgent, conversation) == nil {
		t.Error("the agent's bad result passed")
	}
}

func TestReadFramesKeepsOnlyMessages(t *testing.T) {
	got, err := ReadFrames(strings.NewReader("{\"dir\":\"stderr\",\"msg\":\"x\"}\r\n\n{\"dir\":\"to_agent\",\"msg\":{}}\n"))
	if err != nil || len(got) != 1 || got[0].Dir != ToAgent {
		t.Errorf("got %v, %v; want the one frame", got, err)
	}
}
