package driver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/form"
	"github.com/acpdrive/acpdrive/driver/internal/memsize"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// Elicitation lets the agent ask the user for input. A mode whose hook is nil
// is not offered. Form and URL run concurrently, and their context ends when
// the answer is no longer wanted; an answer with no Action is "cancel".
//
// ACP leaves duties to whoever shows the question: name the agent that asks,
// offer to decline and to cancel, let the user review a form, and never fetch
// a URL or open it without showing it whole and getting consent.
type Elicitation struct {
	// Form asks the user to fill in Params.RequestedSchema. An accepted answer
	// that does not fit that schema is not sent: the agent gets an error, and the
	// caller a [WarningRefused]. A rule that cannot be checked, such as a pattern
	// with lookahead, gives a [WarningUnchecked] and the answer is sent.
	Form func(context.Context, ElicitationRequest) (acp.CreateElicitationResponse, error)
	// URL asks the user to visit Params.URL.
	URL func(context.Context, ElicitationRequest) (acp.CreateElicitationResponse, error)
	// OnComplete, if set, is told when the agent has what it sent the user to
	// a URL for: once for each, in order with [Options.OnEvent].
	OnComplete func(ElicitationRequest)
}

// An ElicitationRequest is the agent's question for the user.
type ElicitationRequest struct {
	_ [0]func() // not comparable, so that it may gain any kind of field

	Agent *Agent
	// Session is nil for a question about a request outside any session,
	// such as authenticating.
	Session *Session
	Params  *acp.CreateElicitationRequest
}

var elicitationCancelled = &acp.CreateElicitationResponse{Action: acp.ElicitCancel}

func (a *Agent) serveElicitation(r *rpc.Request, params []byte) {
	var ask Elicitation
	if a.opts.Elicitation != nil {
		ask = *a.opts.Elicitation
	}
	asked, ok := decodeParams[acp.CreateElicitationRequest](r, params)
	if !ok {
		return
	}
	hook := ask.Form
	if asked.Mode == acp.ElicitURL {
		hook = ask.URL
	}
	if hook == nil || asked.Mode != acp.ElicitForm && asked.Mode != acp.ElicitURL {
		r.Reply(nil, invalidParams(fmt.Sprintf("elicitation mode %.100q was not offered", asked.Mode)))
		return
	}
	r.Fallback = elicitationCancelled
	question := ElicitationRequest{Agent: a, Params: asked}
	if asked.SessionID != "" {
		if question.Session = a.session(asked.SessionID); question.Session == nil {
			a.declineStray(r, asked.SessionID)
			return
		}
	}
	if asked.Mode == acp.ElicitURL && ask.OnComplete != nil && memsize.Of(asked) <= maxPendingURLBytes {
		a.pendingURLs.add(question)
	}
	handle := func(ctx context.Context) (any, error) {
		answer, err := hook(ctx, question)
		if answer.Action == "" {
			answer.Action = acp.ElicitCancel
		}
		if err == nil && answer.Action == acp.ElicitAccept && asked.Mode == acp.ElicitForm {
			return &answer, a.checkForm(question.Session, asked.RequestedSchema, answer.Content)
		}
		return &answer, known(err)
	}
	if question.Session == nil {
		a.serveSessionless(r, handle)
	} else {
		question.Session.serve(r, pendingRequest{life: endsWithTurn, asker: asked.SessionID}, handle)
	}
}

func (a *Agent) checkForm(s *Session, schema *acp.ElicitationSchema, content map[string]any) error {
	unchecked, err := form.Check(schema, content)
	if err != nil {
		return fmt.Errorf("the answer does not fit the form: %w", err)
	}
	if unchecked != nil {
		a.warn(s, WarningUnchecked, "sent the answer to a form without checking all of it", strings.Join(unchecked, ", "))
	}
	return nil
}

func (a *Agent) elicitationComplete(params []byte) {
	var n acp.CompleteElicitationNotification
	if err := acp.Unmarshal(params, &n); err != nil {
		a.warn(nil, WarningUndecoded, "the end of an elicitation could not be decoded", err.Error())
	} else if question, ok := a.pendingURLs.take(n.ElicitationID); ok {
		a.enqueue(eventSize, func() { a.opts.Elicitation.OnComplete(question) })
	}
}

// Bounds on the URL elicitations that await completion, which an agent need
// never announce. The oldest are forgotten.
const (
	maxPendingURLs     = 64
	maxPendingURLBytes = 1 << 20
)

// pendingURLs are the URL elicitations that await completion.
type pendingURLs []ElicitationRequest

func (v *pendingURLs) add(question ElicitationRequest) {
	*v = append((*v)[max(0, len(*v)+1-maxPendingURLs):], question)
}

func (v *pendingURLs) take(id acp.ElicitationID) (ElicitationRequest, bool) {
	i := slices.IndexFunc(*v, func(q ElicitationRequest) bool { return q.Params.ElicitationID == id })
	if i < 0 {
		return ElicitationRequest{}, false
	}
	question := (*v)[i]
	*v = slices.Delete(*v, i, i+1)
	return question, true
}
