package schematest

import "testing"

func TestAConversationIsCheckedInTheVersionThatItAgrees(t *testing.T) {
	const (
		info  = `,"info":{"name":"a","version":"1"}`
		login = `{"jsonrpc":"2.0","id":2,"method":"auth/login","params":{"methodId":"a"}}`
		mode  = `{"jsonrpc":"2.0","id":2,"method":"session/set_mode","params":{"sessionId":"s","modeId":"a"}}`
	)
	schema := Load(t)
	for _, c := range []struct {
		asked, answered, next string
		valid                 bool
	}{{info, info, login, true}, {info, info, mode, false}, {info, "", mode, true}, {info, "", login, false}, {"", info, login, false}} {
		err := schema.Check([]Frame{
			{ToAgent, []byte(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":2` + c.asked + `}}`)},
			{FromAgent, []byte(`{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":2` + c.answered + `}}`)},
			{ToAgent, []byte(c.next)},
		})
		if (err == nil) != c.valid {
			t.Errorf("%+v: the error is %v", c, err)
		}
	}
}
