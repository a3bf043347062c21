package ext

import (
	"strings"

	"github.com/acpdrive/acpdrive/acp"
)

// A Verdict says whether an error means that the agent has no such session.
type Verdict int

// The verdicts.
const (
	Unrelated Verdict = iota
	Missing
	MissingUnlessListed // the agent gives the same error for other failures
)

// MissingSession judges the error that answered a request about a stored session.
// Most agents use the code of an internal error, so only their words tell.
func MissingSession(e *acp.Error, id acp.SessionID) Verdict {
	detail, ok := text(at(e.Data, "details"))
	if !ok {
		detail, _ = text(at(e.Data))
	}
	if e.Code == acp.CodeResourceNotFound {
		uri, named := text(at(e.Data, "uri"))
		if named && !strings.Contains(uri, string(id)) { // a folder, say
			return Unrelated
		}
		return Missing
	}
	if service, _ := text(at(e.Data, "service")); service == "session" && strings.Contains(e.Message, "OpenCode service failure") {
		return MissingUnlessListed
	}
	said := strings.ToLower(e.Message + "\n" + detail)
	for _, words := range []string{
		"no rollout found for thread id", "invalid session id", // Codex and Gemini
		"no previous sessions found",       // Gemini
		"does not match any session title", // Claude, for an id that is no UUID
		"unknown sessionid",                // pi
		"session not found", "no such session", "session " + strings.ToLower(string(id)) + " not found",
	} {
		if strings.Contains(said, words) {
			return Missing
		}
	}
	return Unrelated
}
