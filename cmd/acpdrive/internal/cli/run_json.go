package cli

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

// updateLine and resultLine are the lines of run --format json, a stored
// format: members and types of line may be added, and none changed or removed.
type updateLine struct {
	Type      string          `json:"type"`
	SessionID acp.SessionID   `json:"sessionId"`
	Update    json.RawMessage `json:"update"`
	Replayed  bool            `json:"replayed,omitzero"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

type resultLine struct {
	Type      string        `json:"type"`
	ExitCode  int           `json:"exitCode"`
	SessionID acp.SessionID `json:"sessionId,omitzero"`
	Origin    driver.Origin `json:"origin,omitzero"`
	driver.Result
	audit.Findings
	Error    *errorObject     `json:"error,omitzero"`
	Teardown *teardown.Report `json:"teardown,omitzero"`
}

type errorObject struct {
	Message     string              `json:"message"`
	Code        acp.ErrorCode       `json:"code,omitzero"`
	Timeout     driver.TimeoutKind  `json:"timeout,omitzero"`
	Limit       teardown.LimitKind  `json:"limit,omitzero"`
	AuthMethods []driver.AuthMethod `json:"authMethods,omitzero"`
}

// writeUpdate is the session's OnUpdate.
func (r *run) writeUpdate(n driver.SessionUpdate) {
	update, err := acp.Marshal(n.Update)
	if err == nil {
		err = r.writeJSON(updateLine{"update", n.SessionID, update, n.Replayed, n.Meta})
	}
	if err != nil {
		r.warnf("could not write a %s update: %v", n.Update.UpdateKind(), err)
	}
	r.console.Pace()
}

// writeResult writes the last line, and returns the command's error.
func (r *run) writeResult(err error) error {
	line := resultLine{Type: "result", ExitCode: exitCode(err), Findings: r.findings, Teardown: r.end.report}
	if r.session != nil {
		line.SessionID, line.Origin = r.session.ID(), r.session.Origin()
	}
	if r.turn != nil {
		line.Result, _ = r.turn.Wait()
	}
	if err != nil {
		line.Error = &errorObject{Message: err.Error()}
		if e, ok := errors.AsType[*acp.Error](err); ok {
			line.Error.Code = e.Code
		}
		if e, ok := errors.AsType[*driver.TimeoutError](err); ok {
			line.Error.Timeout = e.Kind
		}
		if e, ok := errors.AsType[*teardown.LimitError](err); ok {
			line.Error.Limit = e.Kill.Limit
		}
		if e, ok := errors.AsType[*driver.AuthError](err); ok {
			line.Error.AuthMethods = e.Methods
		}
	}
	return errors.Join(err, r.writeJSON(line))
}

// writeJSON writes a value to stdout, as one line.
func (a *app) writeJSON(value any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	if err == nil {
		a.console.JSON(line.Bytes())
	}
	return err
}
