package dialect

import (
	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/ext"
)

// V1 is ACP v1, which needs no translation.
type V1 struct{}

// Request implements [Dialect].
func (V1) Request(method string, params []byte) (string, []byte, error) { return method, params, nil }

// Result implements [Dialect].
func (V1) Result(_ string, result []byte) []byte { return result }

// ResultKey implements [Dialect].
func (V1) ResultKey(method string) string {
	switch method {
	case acp.MethodInitialize:
		return "protocolVersion"
	case acp.MethodSessionNew:
		return "sessionId"
	case acp.MethodSessionPrompt:
		return "stopReason"
	}
	return ""
}

// Steer implements [Dialect].
func (V1) Steer() (string, []byte) { return ext.MethodSteer, ext.SteerMeta }

// Question implements [Dialect].
func (V1) Question(params []byte) (*Question, error) {
	q := new(Question)
	return q, acp.Unmarshal(params, &q.RequestPermissionRequest)
}

// RawKinds implements [Dialect].
func (V1) RawKinds() []acp.UpdateKind { return nil }

// MayEndTurn implements [Dialect].
func (V1) MayEndTurn([]byte) bool { return false }

// NewSession implements [Dialect].
func (V1) NewSession(sink Sink, _ Config) Session { return &v1Session{sink} }

type v1Session struct{ sink Sink }

func (*v1Session) Opened([]byte)   {}
func (*v1Session) Asked(*Question) {}

func (s *v1Session) Update(n *acp.SessionNotification, size int) { s.sink.Deliver(n, size) }

func (*v1Session) Prompted(result []byte) (end End, err error) {
	err = acp.Unmarshal(result, &end.PromptResponse)
	return end, err
}

func (*v1Session) Steered(result []byte, _ *acp.Error) SteerOutcome {
	return SteerOutcome(text(result, "outcome"))
}
