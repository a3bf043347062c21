package stubagent

import (
	"cmp"
	"errors"

	"github.com/acpdrive/acpdrive/acp"
)

// End ends the turn now, with this stop reason. Steps after it run outside
// the turn: that is how to send late updates, or exit right after answering.
type End acp.StopReason

func (e End) check() error {
	return errors.Join(required("end", e),
		oneOf("stop reason", e, "end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"))
}

func (e End) run(s *script) error {
	if !s.exchange.answered.Load() {
		// The steps for a steer may end the turn themselves.
		if err := s.playSteers(); err != nil || s.exchange.answered.Load() {
			return err
		}
	}
	return s.answer(s.exchange, object{"stopReason": e}, nil)
}

// Reply answers the request with any result, in place of the usual handling.
// If the request creates, loads, resumes or forks a session, the stub opens
// that session. A second Reply sends a second response.
type Reply JSON

func (r Reply) run(s *script) error {
	result := s.json(cmp.Or(JSON(r), "null"))
	switch s.exchange.Method {
	case methodInitialize:
		s.v2.Store(textAt(result, "protocolVersion") == "2" && offered(result, "info"))
	case methodNew, methodLoad, methodResume, methodFork:
		s.sessionID = cmp.Or(textAt(result, "sessionId"), s.sessionID)
		s.openSession(s.sessionID, s.exchange.params)
	}
	return s.answer(s.exchange, result, nil)
}

// Fail answers the request with an error, in place of the usual handling.
type Fail struct {
	Code    acp.ErrorCode // by default -32603
	Message string        // by default "Internal error"
	Data    JSON
}

func (f Fail) run(s *script) error {
	return s.answer(s.exchange, nil, &rpcError{cmp.Or(int64(f.Code), codeInternal), cmp.Or(s.text(f.Message), "Internal error"), s.json(f.Data)})
}

// Proceed handles the request as usual now, so that steps can follow the
// answer. It does nothing if the request has been answered.
type Proceed struct{}

func (Proceed) run(s *script) error { return s.proceed() }
