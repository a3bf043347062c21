package integration_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

// stubtest fails each of these tests if a process outlives it.

var brisk = teardown.Options{ExitGrace: -1, TermGrace: 50 * time.Millisecond}

func TestFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	child := stubagent.Child{Stubborn: true, Setsid: true, HoldPipes: true}
	for want, scenario := range map[string]stubagent.Scenario{
		"exited with status 3: bad config": {OnStart: stubagent.Steps{child, stubagent.Stderr("bad\x1b[1m config\n"), stubagent.Exit(3)}},
		"speaks ACP version 2":             {OnStart: stubagent.Steps{child}, ProtocolVersion: 2, IgnoreEOF: true},
		"closed its output":                {OnStart: stubagent.Steps{stubagent.CloseOutput{}}},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := driver.Start(t.Context(), stubtest.New(t, scenario).Command(), &driver.Options{Teardown: brisk})
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("error = %v", err)
			}
		})
	}
}

func TestStartCancelledInTheHandshakeLeavesNothing(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{IgnoreEOF: true, IgnoreTerm: true, On: map[string]stubagent.Steps{acp.MethodInitialize: {stubagent.Hang{}}}})
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := driver.Start(ctx, stub.Command(), &driver.Options{Teardown: teardown.Options{ExitGrace: time.Hour}})
		failed <- err
	}()
	stub.Await(acp.MethodInitialize)
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}

func TestBadPathsAreNamed(t *testing.T) {
	if _, err := driver.Start(t.Context(), driver.Command{Path: "no-such-agent"}, &driver.Options{OnEvent: func(e driver.Event) { t.Errorf("event %s", e.Kind) }}); !errors.Is(err, exec.ErrNotFound) || strings.Count(err.Error(), "no-such-agent") != 1 {
		t.Errorf("error = %v, want the program named once", err)
	}
	agent := stubtest.New(t, stubagent.Scenario{}).Start(nil)
	missing := filepath.Join(t.TempDir(), "missing")
	for want, cfg := range map[string]driver.SessionConfig{
		"missing":         {Dir: missing},
		"not a directory": {AdditionalDirs: []string{os.Args[0]}},
		`server "db"`:     {MCPServers: []acp.MCPServer{&acp.MCPServerStdio{Name: "db", Command: "no-such-server"}}},
	} {
		if _, err := agent.NewSession(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestDeathFailsEveryWaitingCallThoughAChildHoldsThePipes(t *testing.T) {
	eachMode(t, func(t *testing.T, opts *driver.Options) {
		stub := stubtest.New(t, stubagent.Scenario{
			Prompts: []stubagent.Prompt{{Match: "wait", Steps: stubagent.Steps{stubagent.Hang{}}}},
			On:      map[string]stubagent.Steps{"_wait": {stubagent.Hang{}}},
			Turn:    stubagent.Steps{stubagent.Child{Stubborn: true, HoldPipes: true}, stubagent.Say("bye"), stubagent.Stderr("out of memory"), stubagent.Crash{Status: 7}},
		})
		opts.Teardown.TermGrace = time.Hour // so the child outlives the calls
		agent := stub.Start(opts)
		waiting, err := openSession(t, agent, driver.SessionConfig{}).Prompt(t.Context(), driver.Text("wait"))
		if err != nil {
			t.Fatal(err)
		}
		called := make(chan error)
		go func() { called <- agent.Call(t.Context(), "_wait", nil, nil) }()
		stub.Await("_wait")

		result, crashErr := runTurn(t, agent)
		wantSame(t, "partial text", "bye", result.Text)
		_, waitErr := waiting.Wait()
		for _, err := range []error{crashErr, waitErr, <-called, agent.Err()} {
			if exit, ok := errors.AsType[*driver.ExitError](err); !ok || exit.Status.Code != 7 || exit.Stderr != "out of memory" {
				t.Errorf("error = %v", err)
			}
		}
		now, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := agent.Shutdown(now); err != nil {
			t.Error(err)
		}
	})
}

func TestCancelEndsATurnWhoseWriteIsBlocked(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{On: map[string]stubagent.Steps{acp.MethodSessionNew: {stubagent.StopReading{}}}})
	agent := stub.Start(&driver.Options{CancelGrace: 50 * time.Millisecond, Teardown: brisk})
	ctx, cancel := context.WithCancel(t.Context())
	turn, err := openSession(t, agent, driver.SessionConfig{}).Prompt(ctx, driver.Text(strings.Repeat("p", 2<<20)))
	if cancel(); err != nil {
		t.Fatal(err)
	}
	if _, err := turn.Wait(); !errors.Is(err, context.Canceled) || !errors.Is(err, driver.ErrUnresponsive) {
		t.Errorf("error = %v", err)
	}
}

func TestOversizedMessageEndsTheAgentWithoutBlockingIt(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Flood{Size: 1 << 20}}})
	agent := stub.Start(&driver.Options{MaxMessageBytes: 100_000, Teardown: teardown.Options{ExitGrace: time.Hour}})
	if _, err := runTurn(t, agent); !errors.Is(err, driver.ErrMessageTooLarge) {
		t.Errorf("error = %v", err)
	}
	<-agent.Done()
}

func TestNoiseCostsNoFrameAndIsLogged(t *testing.T) {
	var log logBook
	agent := stubtest.New(t, stubagent.Scenario{
		CRLF: true, StringIDs: true,
		OnStart: stubagent.Steps{stubagent.Raw("\ufeffwarming up\n\n42\n{\"level\":\"info\"}\n")},
		Turn:    stubagent.Steps{stubagent.Raw("\x1b]0;busy\a"), stubagent.Say("o"), stubagent.Raw("\xff\xfe{\"torn"), stubagent.Say("k")},
	}).Start(&driver.Options{Logger: log.logger(slog.LevelWarn)})
	if result, err := runTurn(t, agent); err != nil || result.Text != "ok" {
		t.Errorf("turn %+v, %v", result, err)
	}
	if text := log.String(); strings.Count(text, "skipped") != 5 || !strings.Contains(text, "warming up") {
		t.Errorf("the log is %q, want five pieces skipped", text)
	}
}

func TestCredentialsStayOutOfErrorsAndLogs(t *testing.T) {
	const key, header = "sk-not-a-real-key", "made-up-token"
	command := stubtest.New(t, stubagent.Scenario{
		On: map[string]stubagent.Steps{"_fail": {stubagent.Fail{Message: "bad ${env.MODEL_API_KEY}", Data: `{"h":"` + header + `"}`}}},
		Turn: stubagent.Steps{
			stubagent.Raw("using ${env.MODEL_API_KEY}\n"), stubagent.Stderr("rejected ${env.MODEL_API_KEY} " + header), stubagent.Exit(1),
		},
	}).Command()
	command.Env.Set["MODEL_API_KEY"] = key
	var log logBook
	agent, err := driver.Start(t.Context(), command, &driver.Options{Logger: log.logger(slog.LevelDebug)})
	if err != nil {
		t.Fatal(err)
	}
	server := &acp.MCPServerHTTP{Name: "m", URL: "http://localhost/", Headers: []acp.HTTPHeader{{Name: "Authorization", Value: "Bearer " + header}}}
	session := openSession(t, agent, driver.SessionConfig{MCPServers: []acp.MCPServer{server}})
	reply, _ := errors.AsType[*acp.Error](agent.Call(t.Context(), "_fail", nil, nil))
	_, err = session.Run(t.Context(), driver.Text("go"))
	closeErr := agent.Close()
	for _, text := range []string{reply.Message, string(reply.Data), fmt.Sprint(err, closeErr), log.String()} {
		if strings.Contains(text, key) || strings.Contains(text, header) || !strings.Contains(text, "[redacted]") {
			t.Errorf("not redacted: %s", text)
		}
	}
}

func TestManySessionsShareOneAgent(t *testing.T) {
	const n = 32
	agent := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.Rendezvous{Dir: t.TempDir(), Count: n},
		stubagent.Flood{Count: 50, Text: "${prompt}.${i} "},
	}}).Start(nil)
	var wg sync.WaitGroup
	for id := range n {
		wg.Go(func() {
			var want strings.Builder
			for i := range 50 {
				fmt.Fprintf(&want, "%d.%d ", id, i)
			}
			session, err := agent.NewSession(t.Context(), driver.SessionConfig{})
			var result driver.Result
			if err == nil {
				result, err = session.Run(t.Context(), driver.Text(fmt.Sprint(id)))
			}
			wantSame(t, fmt.Sprint("reply, with error ", err), want.String(), result.Text)
		})
	}
	wg.Wait()
}

func TestTerminalMethodComesWithTheCommandToRun(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{RequireAuth: acp.MethodSessionNew, On: map[string]stubagent.Steps{acp.MethodInitialize: {
		stubagent.Reply(`{"protocolVersion":1,"authMethods":[{"type":"terminal","id":"tui","name":"","args":["--login"],"env":{"A":"b"}}]}`),
	}}})
	_, err := stub.Start(&driver.Options{Features: driver.Features{TerminalAuth: true}}).NewSession(t.Context(), driver.SessionConfig{})
	needed, ok := errors.AsType[*driver.AuthError](err)
	if !ok || !strings.Contains(err.Error(), "--login") {
		t.Fatalf("error = %v", err)
	}
	want := stub.Command()
	want.Args, want.Env.Set["A"] = append(want.Args, "--login"), "b"
	wantSame(t, "command", &want, needed.Methods[0].Command)
}

func TestToolTimeoutBoundsAHostedCommand(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the command is a Unix one")
	}
	stub := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{stubagent.Terminal{Command: "sleep", Args: []string{"600"}}}})
	agent := stub.Start(&driver.Options{Terminals: &driver.Terminals{}})
	_, err := openSession(t, agent, driver.SessionConfig{ToolTimeout: 50 * time.Millisecond}).Run(t.Context(), driver.Text("go"))
	if timeout, ok := errors.AsType[*driver.TimeoutError](err); !ok || timeout.Kind != driver.TimeoutTool {
		t.Errorf("error = %v, want the tool timeout", err)
	}
}

func TestMCPCommandIsSentAsAnAbsolutePath(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{})
	server := &acp.MCPServerStdio{Name: "m", Command: "sh"}
	openSession(t, stub.Start(nil), driver.SessionConfig{MCPServers: []acp.MCPServer{server}})
	var sent acp.NewSessionRequest
	if err := acp.Unmarshal(stub.Await(acp.MethodSessionNew).Params, &sent); err != nil {
		t.Fatal(err)
	}
	if got := sent.MCPServers[0].(*acp.MCPServerStdio).Command; !filepath.IsAbs(got) || server.Command != "sh" {
		t.Errorf("sent %q, and the caller's became %q", got, server.Command)
	}
}
