package driver_test

import (
	"context"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestAnAnswerIsCheckedAgainstItsForm(t *testing.T) {
	const form = `{"required":["age"],"properties":{"age":{"type":"integer"},"code":{"type":"string","pattern":"(?=a)"}}}`
	for name, test := range map[string]struct {
		answer  acp.CreateElicitationResponse
		sent    string // empty for an error
		warning driver.WarningKind
		cause   string
	}{
		"it fits":   {answer: accept(map[string]any{"age": 7}), sent: `{"action":"accept","content":{"age":7}}`},
		"declined":  {answer: acp.CreateElicitationResponse{Action: acp.ElicitDecline}, sent: `{"action":"decline"}`},
		"empty":     {accept(nil), "", driver.WarningRefused, `"age" is required`},
		"mistyped":  {accept(map[string]any{"age": "seven"}), "", driver.WarningRefused, `"age" must be of type integer`},
		"unchecked": {accept(map[string]any{"age": 7, "code": "b"}), `{"action":"accept","content":{"age":7,"code":"b"}}`, driver.WarningUnchecked, `pattern of field "code"`},
	} {
		t.Run(name, func(t *testing.T) {
			var warnings []driver.Warning
			opts := warnedOf(&warnings)
			opts.Elicitation = &driver.Elicitation{Form: func(context.Context, driver.ElicitationRequest) (acp.CreateElicitationResponse, error) {
				return test.answer, nil
			}}
			play(t, nothing, opts, func(t *testing.T, p *puppet) {
				p.session("s", driver.SessionConfig{})
				p.send(`"id":1,"method":"elicitation/create","params":{"mode":"form","message":"m","sessionId":"s","requestedSchema":%s}`, form)
				if reply := p.next(); test.sent != "" {
					sameJSON(t, test.sent, reply.Result)
				} else if reply.Error == nil {
					t.Errorf("the agent got %s, want an error", reply.Result)
				}
			})
			if test.warning == "" {
				same(t, nil, warnings)
			} else if len(warnings) != 1 || warnings[0].Kind != test.warning || !strings.Contains(warnings[0].Detail, test.cause) {
				t.Errorf("warnings %+v, want one of kind %s that says %s", warnings, test.warning, test.cause)
			}
		})
	}
}

func accept(content map[string]any) acp.CreateElicitationResponse {
	return acp.CreateElicitationResponse{Action: acp.ElicitAccept, Content: content}
}
