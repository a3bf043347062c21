package ext

import (
	"encoding/json"

	"github.com/acpdrive/acpdrive/acp"
)

// MethodSteer adds a message to a running turn.
const MethodSteer = "_session/steering"

// SteerMeta must be in the _meta of every steer. Without it, an agent that has
// no turn starts one that no request owns.
var SteerMeta = json.RawMessage(`{"steering":{"idleBehavior":"promptRequired"}}`)

// SteerParams returns the parameters of a steer.
func SteerParams(id acp.SessionID, message []acp.ContentBlock, meta json.RawMessage) ([]byte, error) {
	return acp.Marshal(&acp.PromptRequest{SessionID: id, Prompt: message, Meta: meta})
}

// A SteerOutcome is what the agent did with a steer.
type SteerOutcome string

// The known outcomes.
const (
	Injected       SteerOutcome = "injected"
	PromptRequired SteerOutcome = "promptRequired"
	StartedNewTurn SteerOutcome = "startedNewTurn"
	SteerFailed    SteerOutcome = "failed"
)

// ReadSteerOutcome reads the result of a steer. It returns "" if that has no outcome.
func ReadSteerOutcome(result []byte) SteerOutcome {
	outcome, _ := text(at(result, "outcome"))
	return SteerOutcome(outcome)
}
