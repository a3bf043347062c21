package ext

import "encoding/json"

// MethodSteer adds a message to a running turn.
const MethodSteer = "_session/steering"

// SteerMeta must be in the _meta of every steer. Without it, an agent that has
// no turn starts one that no request owns.
var SteerMeta = json.RawMessage(`{"steering":{"idleBehavior":"promptRequired"}}`)
