package driver

import (
	"context"
	"errors"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/internal/redact"
)

// addSecrets notes the credentials among NAME=value pairs, to keep them out of
// errors, logs and the transcript.
func (a *Agent) addSecrets(pairs []string) { a.secrets.Add(redact.Credentials(pairs)...) }

// maxSecretBytes bounds what an agent's terminals can make us remember.
const maxSecretBytes = 1 << 20

// addTerminalSecrets notes the credentials that a command is given. What it
// inherits is the agent's, and known already.
func (a *Agent) addTerminalSecrets(env Env) {
	room := maxSecretBytes - a.secrets.Size()
	var pairs []string
	for name, value := range env.Set {
		if len(value) < room {
			pairs, room = append(pairs, name+"="+value), room-len(value)
		}
	}
	a.addSecrets(pairs)
}

// redactReply cleans, in place, an error that answers a request, ours or the agent's.
func (a *Agent) redactReply(reply *acp.Error) {
	reply.Message, reply.Data = plain.Strip(a.secrets.Text(reply.Message)), a.secrets.JSON(reply.Data)
}

// redactRefusal keeps credentials, such as a hook may quote, out of an answer.
func (a *Agent) redactRefusal(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	reply := *wireError(err) // a copy: the hook's error may be shared
	a.redactReply(&reply)
	return &reply
}
