package driver

import (
	"context"
	"errors"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/plain"
	"github.com/acpdrive/acpdrive/internal/redact"
)

// addSecrets keeps the credentials among NAME=value pairs out of errors, logs and
// the transcript, until the session is closed.
func (s *Session) addSecrets(pairs []string) {
	s.agent.secrets.AddTo(&s.secrets, redact.Credentials(pairs)...)
}

func (s *Session) forgetSecrets() { s.agent.secrets.Close(&s.secrets, s.agent.link.stderr) }

// maxSecretBytes bounds what a session's terminals can make us remember.
const maxSecretBytes = 1 << 20

// addTerminalSecrets notes the credentials that a command is given. What it
// inherits is the agent's, and known already. The error refuses the command,
// whose credentials could otherwise show.
func (s *Session) addTerminalSecrets(env Env) error {
	var pairs []string
	for name, value := range env.Set {
		pairs = append(pairs, name+"="+value)
	}
	if !s.agent.secrets.AddWithin(&s.secrets, maxSecretBytes, redact.Credentials(pairs)...) {
		return errors.New("too many credentials to keep out of errors and logs: the limit is 1 MiB for each session")
	}
	return nil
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
