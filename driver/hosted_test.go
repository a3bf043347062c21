//go:build unix

package driver_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

// A hostedRig is a session of a stub process that makes any request for files
// or terminals that the test tells it to, and hands back the answer.
type hostedRig struct {
	t       testing.TB
	stub    *stubtest.Stub
	agent   *driver.Agent
	session *driver.Session
}

type hostedSetup struct {
	opts     driver.Options
	config   driver.SessionConfig
	scenario stubagent.Scenario
	env      driver.Env
}

// hostedOrders adds, for each method, an extension that has the stub call it.
func hostedOrders(on map[string]stubagent.Steps) map[string]stubagent.Steps {
	if on == nil {
		on = map[string]stubagent.Steps{}
	}
	for _, method := range []string{
		acp.MethodFSReadTextFile, acp.MethodFSWriteTextFile, acp.MethodTerminalCreate, acp.MethodTerminalOutput,
		acp.MethodTerminalWaitForExit, acp.MethodTerminalKill, acp.MethodTerminalRelease,
	} {
		on["_"+method] = stubagent.Steps{
			stubagent.Call{Method: method, Params: `"${request.params.ask}"`}, stubagent.Reply(`"${answer}"`),
		}
	}
	return on
}

func hostedStart(t testing.TB, setup hostedSetup) *hostedRig {
	t.Helper()
	setup.scenario.On = hostedOrders(setup.scenario.On)
	if setup.config.Dir == "" {
		setup.config.Dir = t.TempDir()
	}
	r := &hostedRig{t: t, stub: stubtest.New(t, setup.scenario)}
	cmd := r.stub.Command()
	cmd.Env.Allow, cmd.Env.Unset = setup.env.Allow, setup.env.Unset
	for name, value := range setup.env.Set {
		cmd.Env.Set[name] = value
	}
	var err error
	r.agent, err = driver.Start(t.Context(), cmd, &setup.opts)
	hostedMust(t, err)
	t.Cleanup(func() {
		ctx := t.Context() // it has ended: no waits
		if setup.opts.Remote != nil {
			ctx = context.Background() // a signal would leave the far side unverified
		}
		if _, err := r.agent.Shutdown(ctx); err != nil {
			t.Error(err)
		}
	})
	r.session, err = r.agent.NewSession(t.Context(), setup.config)
	hostedMust(t, err)
	return r
}

// ask returns the client's error as an *acp.Error.
func (r *hostedRig) ask(method string, params, result any) error {
	var answer stubtest.Message
	order := map[string]any{"ask": params}
	if err := r.agent.Call(r.t.Context(), "_"+method, order, &answer); err != nil {
		return errors.New("the stub failed: " + err.Error())
	}
	if answer.Error != nil {
		return answer.Error
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(answer.Result, result)
}

// path does not clean the name, so that ".." reaches the client.
func (r *hostedRig) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return r.session.Dir() + "/" + name
}

func hostedMust(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func hostedEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func hostedRefused(t testing.TB, err error, code acp.ErrorCode, words string) {
	t.Helper()
	if reply, ok := errors.AsType[*acp.Error](err); !ok || reply.Code != code || !strings.Contains(reply.Message, words) {
		t.Errorf("error = %v, want code %d and %q", err, code, words)
	}
}

func hostedAbsent(t testing.TB, path string) {
	t.Helper()
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s should not exist: error = %v", path, err)
	}
}

func TestHostedMethodsAreServedOnlyIfOffered(t *testing.T) {
	for name, c := range map[string]struct {
		opts                  driver.Options
		read, write, terminal bool
	}{
		"nothing":   {},
		"files":     {opts: driver.Options{Files: &driver.Files{}}, read: true, write: true},
		"read-only": {opts: driver.Options{Files: &driver.Files{ReadOnly: true}}, read: true},
		"terminals": {opts: driver.Options{Terminals: &driver.Terminals{}}, terminal: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := hostedStart(t, hostedSetup{opts: c.opts})
			var hello acp.InitializeRequest
			hostedMust(t, json.Unmarshal(r.stub.Await(acp.MethodInitialize).Params, &hello))
			offers, want := hello.ClientCapabilities, []bool{c.read, c.write, c.terminal}
			hostedEqual(t, "offered", []bool{offers.FS.ReadTextFile, offers.FS.WriteTextFile, offers.Terminal}, want)
			_, errRead := r.read("f")
			_, errCreate := r.create(acp.CreateTerminalRequest{Command: "true"})
			var served []bool
			for _, err := range []error{errRead, r.write("f", "x"), errCreate} {
				served = append(served, !errors.Is(err, acp.ErrMethodNotFound))
			}
			hostedEqual(t, "served", served, want)
			if _, ok := r.session.TerminalOutput("none"); ok {
				t.Error("an unknown terminal has output")
			}
		})
	}
}

func TestHostedWorkThatCrossesACancelIsNotDone(t *testing.T) {
	asked := make(chan struct{})
	hesitate := func(ctx context.Context) error {
		asked <- struct{}{}
		<-ctx.Done()
		return nil // consent that comes too late
	}
	r := hostedStart(t, hostedSetup{
		opts: driver.Options{
			Files: &driver.Files{Check: func(ctx context.Context, r driver.FileRequest) error {
				if r.Content == "later" {
					return nil
				}
				return hesitate(ctx)
			}},
			Terminals: &driver.Terminals{Prepare: func(ctx context.Context, _ *driver.TerminalRequest) error { return hesitate(ctx) }},
		},
		scenario: stubagent.Scenario{Turn: stubagent.Steps{stubagent.AwaitCancel{}}},
	})
	turn, err := r.session.Prompt(t.Context(), driver.Text("go"))
	hostedMust(t, err)
	errs := make(chan error)
	go func() { errs <- r.write("f", "x") }()
	go func() {
		_, err := r.create(acp.CreateTerminalRequest{Command: "touch f"})
		errs <- err
	}()
	<-asked
	<-asked
	turn.Cancel()
	hostedRefused(t, <-errs, acp.CodeRequestCancelled, "")
	hostedRefused(t, <-errs, acp.CodeRequestCancelled, "")
	hostedAbsent(t, r.path("f"))
	_, _ = turn.Wait()
	hostedMust(t, r.write("f", "later"))
}

func TestHostedHooksMayPanicOrCloseTheSession(t *testing.T) {
	r := hostedStart(t, hostedSetup{opts: driver.Options{
		Files: &driver.Files{Check: func(context.Context, driver.FileRequest) error { panic("oops") }},
		Terminals: &driver.Terminals{MaxPerSession: 1, Prepare: func(_ context.Context, r *driver.TerminalRequest) error {
			if r.Asked.Command == "panic" {
				panic("oops")
			}
			return r.Session.Close(t.Context())
		}},
	}})
	hostedRefused(t, r.write("f", "x"), acp.CodeInternal, "panicked")
	_, err := r.create(acp.CreateTerminalRequest{Command: "panic"})
	hostedRefused(t, err, acp.CodeInternal, "panicked")
	_, err = r.create(acp.CreateTerminalRequest{Command: "touch f"})
	hostedRefused(t, err, acp.CodeRequestCancelled, "")
	hostedRefused(t, r.write("f", "x"), acp.CodeInvalidParams, "is not open")
	hostedAbsent(t, r.path("f"))
}
