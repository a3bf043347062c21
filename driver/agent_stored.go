package driver

import (
	"context"
	"fmt"
	"iter"

	"github.com/acpdrive/acpdrive/acp"
)

// ListSessions yields the sessions that the agent has stored, fetching pages
// as the loop needs them: all, or those in dir if it is not empty. An error is
// yielded once, last.
func (a *Agent) ListSessions(ctx context.Context, dir string) iter.Seq2[acp.SessionInfo, error] {
	return func(yield func(acp.SessionInfo, error) bool) {
		if err := a.listSessions(ctx, dir, yield); err != nil {
			yield(acp.SessionInfo{}, err)
		}
	}
}

func (a *Agent) listSessions(ctx context.Context, dir string, yield func(acp.SessionInfo, error) bool) error {
	if !a.Capabilities().ListSessions {
		return unsupported(acp.MethodSessionList)
	}
	var request acp.ListSessionsRequest
	if dir != "" {
		located, err := a.locate(dir)
		if err != nil {
			return err
		}
		request.Cwd = located.agent
	}
	for seen := map[string]bool{}; !seen[request.Cursor]; {
		seen[request.Cursor] = true
		var page acp.ListSessionsResponse
		if err := a.call(ctx, acp.MethodSessionList, &request, func(result []byte) error { return decode(result, &page) }); err != nil {
			return err
		}
		for _, info := range page.Sessions {
			if !yield(a.listed(info), nil) {
				return nil
			}
		}
		if request.Cursor = page.NextCursor; request.Cursor == "" {
			return nil
		}
	}
	return fmt.Errorf("%s: %w: the pages go round in a circle", acp.MethodSessionList, ErrProtocol)
}

// DeleteSession has the agent forget a stored session. If the session is open,
// it is closed first.
func (a *Agent) DeleteSession(ctx context.Context, id acp.SessionID) error {
	if !a.Capabilities().DeleteSession {
		return unsupported(acp.MethodSessionDelete)
	}
	if s := a.session(id); s != nil && s.id == id {
		_ = s.Close(ctx) // whatever the agent makes of that, deleting decides
	}
	return a.markIfMissing(ctx, a.call(ctx, acp.MethodSessionDelete, &acp.DeleteSessionRequest{SessionID: id}, nil), id, "")
}
