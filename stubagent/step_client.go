package stubagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/acp"
)

// Ask asks for permission, then runs Allowed, Rejected or Cancelled. Inside a
// [Tool] it asks about that call. Elsewhere Title, Kind and Path describe the
// call.
//
// Ask waits for the answer even after a cancel, because ACP requires the client
// to send one. If the turn was cancelled, it stops after Cancelled has run.
type Ask struct {
	Title string
	Kind  acp.ToolKind
	Path  string
	// Options are by default one of each kind, with the kind as its id.
	Options []PermissionOption
	As      string

	Allowed   Steps
	Rejected  Steps // also for an error, or an option that was not offered
	Cancelled Steps
}

// A PermissionOption is a choice that an [Ask] offers.
type PermissionOption struct {
	ID   acp.PermissionOptionID // by default the kind
	Name string                 // by default the id
	Kind acp.PermissionOptionKind
}

func (o PermissionOption) id() string { return cmp.Or(string(o.ID), string(o.Kind)) }

func (o PermissionOption) check() error {
	return errors.Join(required("kind", o.Kind),
		oneOf("option kind", o.Kind, "allow_once", "allow_always", "reject_once", "reject_always"))
}

func (a Ask) check() error { return checkToolKind(a.Kind) }

func (a Ask) run(s *script) error {
	tool := s.tool
	if tool == nil {
		tool = Tool{Title: a.Title, Kind: a.Kind, Path: a.Path}.open(s)
	}
	if len(a.Options) == 0 {
		a.Options = []PermissionOption{{Kind: "allow_once"}, {Kind: "allow_always"}, {Kind: "reject_once"}, {Kind: "reject_always"}}
	}
	var options []object
	for _, o := range a.Options {
		options = append(options, object{"optionId": o.id(), "name": cmp.Or(o.Name, o.id()), "kind": o.Kind})
	}
	answer, err := s.askPermission(tool.call, options)
	if err != nil {
		return err
	}
	s.keep(a.As, answer)
	outcome, chosen := textAt(answer, "result.outcome.outcome"), textAt(answer, "result.outcome.optionId")
	allowed := outcome == "selected" && slices.ContainsFunc(a.Options, func(o PermissionOption) bool {
		return o.id() == chosen && strings.HasPrefix(string(o.Kind), "allow")
	})
	if allowed {
		return s.run(a.Allowed)
	}
	tool.failed.Store(true)
	if outcome != "cancelled" {
		return s.run(a.Rejected)
	}
	waits := s.waitContext()
	branch := *s
	branch.ignoresCancel = true
	return cmp.Or(branch.run(a.Cancelled), interruption(waits))
}

// ReadFile asks the client to read a file. The text is ${answer.result.content}.
//
// For ReadFile, [WriteFile] and [Terminal], a relative path starts at the
// session's directory. If the client does not offer the capability, the step
// sends nothing and its answer is error -32601. Use [Call] to send the request
// anyway.
type ReadFile struct {
	Path  string
	Line  int // the first line, from 1
	Limit int // the number of lines; zero means all
	As    string
}

func (r ReadFile) check() error { return required("path", r.Path) }

func (r ReadFile) run(s *script) error {
	params := object{"path": s.path(r.Path)}
	setNonzero(params, "line", r.Line)
	setNonzero(params, "limit", r.Limit)
	answer, err := s.askIfOffered(s.waitContext(), "fs.readTextFile", "fs/read_text_file", params)
	s.keep(r.As, answer)
	return err
}

// WriteFile asks the client to write a file. [EditFile] writes one directly.
type WriteFile struct {
	Path    string
	Content string
	As      string
}

func (w WriteFile) check() error { return required("path", w.Path) }

func (w WriteFile) run(s *script) error {
	params := object{"path": s.path(w.Path), "content": s.text(w.Content)}
	answer, err := s.askIfOffered(s.waitContext(), "fs.writeTextFile", "fs/write_text_file", params)
	s.keep(w.As, answer)
	return err
}

// Terminal asks the client to run a command. It creates a terminal, waits for
// the exit, reads the output and releases the terminal. The output is
// ${answer.result.output}. If a request fails, the answer is that error.
// Inside a [Tool], the terminal is added to the call's content.
type Terminal struct {
	Command         string
	Args            []string
	Env             map[string]string
	Dir             string
	OutputByteLimit int
	As              string
}

func (t Terminal) check() error { return required("command", t.Command) }

func (t Terminal) params(s *script) object {
	var args []string
	for _, arg := range t.Args {
		args = append(args, s.text(arg))
	}
	var env []object
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		env = append(env, object{"name": name, "value": s.text(t.Env[name])})
	}
	params := object{"command": s.text(t.Command), "args": args, "env": env}
	setNonzero(params, "outputByteLimit", t.OutputByteLimit)
	if t.Dir != "" {
		params["cwd"] = s.path(t.Dir)
	}
	return params
}

func (t Terminal) run(s *script) (err error) {
	if err := interruption(s.waitContext()); err != nil {
		return err
	}
	// A cancel does not interrupt the creation, or nobody would release it.
	answer, err := s.askIfOffered(s.open, "terminal", "terminal/create", t.params(s))
	defer func() { s.keep(t.As, answer) }()
	id := valueAt(answer, "result.terminalId")
	if err != nil || id == nil {
		return err
	}
	terminal := object{"terminalId": id}
	defer func() {
		_, releaseErr := s.ask(s.open, "terminal/release", terminal)
		err = cmp.Or(err, releaseErr)
	}()
	if s.tool != nil {
		if err := s.update(object{
			"sessionUpdate": "tool_call_update", "toolCallId": s.tool.id, "status": "in_progress",
			"content": []object{terminal.with("type", "terminal")},
		}); err != nil {
			return err
		}
	}
	if answer, err = s.ask(s.waitContext(), "terminal/wait_for_exit", terminal); err == nil && valueAt(answer, "error") == nil {
		answer, err = s.ask(s.waitContext(), "terminal/output", terminal)
	}
	return err
}

// Call sends any request and waits for the answer. A cancel withdraws it with
// $/cancel_request.
type Call struct {
	Method string
	// Params are the request's. If they are empty, or an object without a
	// sessionId, the session's id is added.
	Params JSON
	// ID is the request's id; by default they count from 0.
	ID JSON
	// NoWait ends the step as soon as the request is written.
	NoWait bool
	As     string
}

func (c Call) check() error { return required("method", c.Method) }

func (c Call) run(s *script) error {
	if err := interruption(s.waitContext()); err != nil {
		return err
	}
	sent, err := s.request(s.json(c.ID), c.Method, s.params(c.Method, c.Params))
	if err != nil || c.NoWait {
		return err
	}
	answer, err := s.await(s.waitContext(), sent)
	s.keep(c.As, answer)
	return err
}

// Notify sends any notification. Params is as for [Call], but a method that
// begins with "$/" gets no session id.
type Notify struct {
	Method string
	Params JSON
}

func (n Notify) check() error { return required("method", n.Method) }

func (n Notify) run(s *script) error { return s.notify(n.Method, s.params(n.Method, n.Params)) }

func (s *script) params(method string, given JSON) jsontext.Value {
	params := s.json(cmp.Or(given, "{}"))
	var members map[string]jsontext.Value
	if s.sessionID == "" || strings.HasPrefix(method, "$/") || params.Kind() != '{' ||
		json.Unmarshal(params, &members, lenient) != nil || members["sessionId"] != nil {
		return params
	}
	members["sessionId"] = encode(s.sessionID)
	return encode(members)
}

// ask makes a request about the script's session.
func (s *script) ask(ctx context.Context, method string, params object) (jsontext.Value, error) {
	if err := interruption(ctx); err != nil {
		return nil, err
	}
	sent, err := s.request(nil, method, encode(params.with("sessionId", s.sessionID)))
	if err != nil {
		return nil, err
	}
	return s.await(ctx, sent)
}

func (s *script) askIfOffered(ctx context.Context, capability, method string, params object) (jsontext.Value, error) {
	if !s.clientOffers(capability) {
		return encode(object{"error": rpcError{Code: codeNoMethod, Message: fmt.Sprint("The client does not offer ", method)}}), nil
	}
	return s.ask(ctx, method, params)
}

func setNonzero(params object, name string, value int) {
	if value != 0 {
		params[name] = value
	}
}
