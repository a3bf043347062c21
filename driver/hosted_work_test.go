//go:build unix

package driver_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestWritesToOneFileLandInWireOrder(t *testing.T) {
	dir := t.TempDir()
	hostedMust(t, os.Symlink("f", dir+"/link"))
	var slow chan struct{}
	files := &driver.Files{Check: func(_ context.Context, r driver.FileRequest) error {
		if r.Content == "draft" {
			<-slow
		}
		return nil
	}}
	play(t, everything, driver.Options{Files: files}, func(t *testing.T, p *puppet) {
		slow = make(chan struct{})
		p.session("s", driver.SessionConfig{Dir: dir})
		p.session("other", driver.SessionConfig{Dir: dir})
		for id, w := range [][3]string{{"s", "f", "draft"}, {"closed", "f", "refused"}, {"s", "../out", "refused"}, {"other", "link", "final"}, {"s", "g", "unrelated"}} {
			p.send(`"id":%d,"method":"fs/write_text_file","params":{"sessionId":%q,"path":%q,"content":%q}`, id, w[0], dir+"/"+w[1], w[2])
			synctest.Wait()
		}
		for _, id := range []string{"1", "2", "4"} {
			same(t, id, string(p.next().ID))
		}
		p.expectSilence()
		close(slow)
		p.next()
		p.next()
		text, err := os.ReadFile(dir + "/f")
		hostedMust(t, err)
		same(t, "final", string(text))
	})
}

func TestFinishedTerminalsMakeRoomAndKeepTheirOutput(t *testing.T) {
	var mu sync.Mutex
	var warned []string
	r := hostedStart(t, hostedSetup{opts: driver.Options{Terminals: &driver.Terminals{MaxPerSession: 2}, OnEvent: func(e driver.Event) {
		mu.Lock()
		defer mu.Unlock()
		if e.Kind == driver.EventWarning {
			warned = append(warned, e.Warning.Detail)
		}
	}}})
	server := r.job("sleep 600 >/dev/null 2>&1 & " + hostedReady)
	r.finish(server.id)
	var ids []acp.TerminalID
	for n := range 5 {
		id, err := r.create(acp.CreateTerminalRequest{Command: fmt.Sprint("echo ", n)})
		hostedMust(t, err)
		r.finish(id)
		ids = append(ids, id)
	}
	hostedEqual(t, "the first's output", r.finish(ids[0]).Output, "0\n")
	hostedMust(t, r.on(ids[0], acp.MethodTerminalRelease, nil))
	hostedEqual(t, "a background process runs while others can make room", server.running(), true)

	r.job(hostedFamily)
	r.job(hostedFamily)
	hostedEqual(t, "it runs when no other can", server.running(), false)
	_, _ = r.agent.Shutdown(t.Context())
	hostedEqual(t, "warnings", warned, []string{string(server.id)})
}

func TestOutputOfFinishedTerminalsIsBounded(t *testing.T) {
	r := hostedTerminals(t, driver.Terminals{MaxPerSession: 1, MaxOutputBytes: 9 << 20})
	var ids []acp.TerminalID
	for range 4 {
		id, err := r.create(acp.CreateTerminalRequest{Command: "head -c 9000000 /dev/zero"})
		hostedMust(t, err, r.on(id, acp.MethodTerminalWaitForExit, nil))
		ids = append(ids, id)
	}
	hostedRefused(t, r.on(ids[0], acp.MethodTerminalWaitForExit, nil), acp.CodeResourceNotFound, "terminal")
	hostedMust(t, r.on(ids[2], acp.MethodTerminalWaitForExit, nil))
}

func TestTheShellOfACommandLineCanBeChosen(t *testing.T) {
	shell := t.TempDir() + "/shell"
	hostedMust(t, os.WriteFile(shell, []byte("#!/bin/sh\nprintf '%s|' \"$@\"\n"), 0o755))
	r := hostedTerminals(t, driver.Terminals{Shell: shell})
	hostedEqual(t, "output", r.run(acp.CreateTerminalRequest{Command: "[[ a ]]"}).Output, "-c|[[ a ]]|")
}

func TestACommandIsLookedUpInItsOwnPathOnly(t *testing.T) {
	r := hostedTerminals(t, driver.Terminals{Prepare: func(_ context.Context, r *driver.TerminalRequest) error {
		if r.Command.Path == "elsewhere" {
			r.Command.Path, r.Command.Args = "echo", []string{"wrapped"}
		}
		return nil
	}})
	own := []acp.EnvVariable{{Name: "PATH", Value: t.TempDir()}}
	_, err := r.create(acp.CreateTerminalRequest{Command: "ls", Args: []string{"/"}, Env: own})
	hostedRefused(t, err, acp.CodeInternal, "not found")
	hostedEqual(t, "alone", *r.run(acp.CreateTerminalRequest{Command: "ls", Env: own}).ExitStatus.ExitCode, 127)
	hostedEqual(t, "a hook's wrapper", r.run(acp.CreateTerminalRequest{Command: "elsewhere", Args: []string{"x"}, Env: own}).Output, "wrapped\n")
	hostedEqual(t, "no PATH", r.run(acp.CreateTerminalRequest{Command: "echo", Args: []string{"x"}, Env: []acp.EnvVariable{{Name: "PATH"}}}).Output, "x\n")
}

// printPWD is for awk, because a shell would mend PWD by itself.
const printPWD = `BEGIN { print ENVIRON["PWD"] > "/dev/stderr" }`

func TestTheAgentsPWDIsItsDirectoryUnlessEnvSaysOtherwise(t *testing.T) {
	t.Chdir(t.TempDir())
	hostedMust(t, os.Mkdir("sub", 0o700))
	for want, env := range map[string]driver.Env{
		os.Getenv("PWD") + "/sub": {},
		"/chosen":                 {Set: map[string]string{"PWD": "/chosen"}},
		"":                        {Unset: []string{"PWD"}},
	} {
		_, err := driver.Start(t.Context(), driver.Command{Path: "awk", Args: []string{printPWD}, Dir: "sub", Env: env}, nil)
		if exit, ok := errors.AsType[*driver.ExitError](err); !ok || strings.TrimSpace(exit.Stderr) != want {
			t.Errorf("got %v, want %q on stderr", err, want)
		}
	}
}

func TestATerminalsPWDIsItsOwnDirectory(t *testing.T) {
	r := hostedStart(t, hostedSetup{opts: driver.Options{Terminals: &driver.Terminals{}}, env: driver.Env{Set: map[string]string{"PWD": "/the-agents"}}})
	hostedEqual(t, "PWD", r.run(acp.CreateTerminalRequest{Command: "awk", Args: []string{printPWD}}).Output, r.session.Dir()+"\n")
}

func TestACommandIsRefusedIfItsCredentialsCannotBeRemembered(t *testing.T) {
	key := func(n int) string { return fmt.Sprint("hunter", n, strings.Repeat("x", 60_000)) }
	var warned []string
	r := hostedStart(t, hostedSetup{opts: driver.Options{
		Terminals: &driver.Terminals{Prepare: func(_ context.Context, r *driver.TerminalRequest) error {
			if r.Asked.Command == "true" {
				return nil
			}
			r.Command.Env.Set["OUR_KEY"] = key(-1)
			return errors.New("no use for " + key(-1))
		}},
		OnEvent: func(e driver.Event) {
			if e.Kind == driver.EventWarning && e.Warning.Repeats == 0 {
				warned = append(warned, e.Warning.Detail)
			}
		},
	}})
	create := func(command, name, value string) error {
		_, err := r.create(acp.CreateTerminalRequest{Command: command, Env: []acp.EnvVariable{{Name: name, Value: value}}})
		return err
	}
	for n := range 17 {
		hostedMust(t, create("true", "API_KEY", key(n)))
	}
	hostedRefused(t, create("true", "API_KEY", key(17)), acp.CodeInternal, "1 MiB")
	hostedRefused(t, create("false", "A", "b"), acp.CodeInternal, "1 MiB")
	hostedMust(t, create("true", "API_KEY", key(0)), create("true", "HARMLESS", key(18)), create("true", "API_KEY", "a short one"))
	_, _ = r.agent.Shutdown(t.Context())
	if len(warned) != 1 || !strings.Contains(warned[0], "1 MiB") {
		t.Errorf("warnings %.200q, want one that names the limit", warned)
	}
}
