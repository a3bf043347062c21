//go:build unix

package driver_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// hostedPlay runs one turn of a scripted agent in a scratch directory, and
// prints its reply.
func hostedPlay(opts *driver.Options, config driver.SessionConfig, steps ...stubagent.Step) {
	ctx := context.Background()
	ours, theirs := net.Pipe()
	go func() {
		defer theirs.Close()
		_ = stubagent.Serve(ctx, theirs, theirs, stubagent.Scenario{Turn: steps}, nil)
	}()
	agent, err := driver.Connect(ctx, stdio.NewStream(ours, ours, nil), opts)
	if err != nil {
		log.Fatal(err)
	}
	if config.Dir, err = os.MkdirTemp("", "example"); err != nil {
		log.Fatal(err)
	}
	session, err := agent.NewSession(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	result, err := session.Run(ctx, driver.Text("Go."))
	if err := errors.Join(err, agent.Close(), os.RemoveAll(config.Dir)); err != nil {
		log.Fatal(err)
	}
	<-session.Done()
	fmt.Println(result.Text)
}

func ExampleFiles() {
	opts := &driver.Options{Files: &driver.Files{
		Check: func(_ context.Context, r driver.FileRequest) error {
			if filepath.Base(r.Path) == ".env" {
				return errors.New("that file is private")
			}
			return nil
		},
	}}

	hostedPlay(opts, driver.SessionConfig{},
		stubagent.WriteFile{Path: "notes/todo.txt", Content: "one\ntwo\nthree\n"},
		stubagent.ReadFile{Path: "notes/todo.txt", Line: 2, Limit: 1}, stubagent.Say("${answer.result.content}"),
		stubagent.ReadFile{Path: ".env"}, stubagent.Say("${answer.error.message}"))
	// Output:
	// two
	// that file is private
}

func ExampleTerminals() {
	opts := &driver.Options{Terminals: &driver.Terminals{
		Env: driver.Env{Unset: []string{"ANTHROPIC_*"}, Set: map[string]string{"CI": "true"}},
		Prepare: func(_ context.Context, r *driver.TerminalRequest) error {
			if r.Command.Dir != r.Session.Dir() {
				return errors.New("commands start in the workspace")
			}
			r.Command.Args = append([]string{r.Command.Path}, r.Command.Args...)
			r.Command.Path = "nice"
			return nil
		},
	}}

	hostedPlay(opts, driver.SessionConfig{},
		stubagent.Terminal{Command: "echo CI is $CI"}, stubagent.Say("${answer.result.output}"),
		stubagent.Terminal{Command: "ls", Dir: "/"}, stubagent.Say("${answer.error.message}"))
	// Output:
	// CI is true
	// commands start in the workspace
}

func ExampleSession_TerminalOutput() {
	show := func(e driver.Event) {
		if e.Kind != driver.EventToolCall || e.ToolCall.Status != acp.ToolCompleted {
			return
		}
		for _, content := range e.ToolCall.Content {
			if terminal, ok := content.(*acp.Terminal); ok {
				output, _ := e.Session.TerminalOutput(terminal.TerminalID)
				fmt.Printf("%q, %v\n", output.Text, output.Exit)
			}
		}
	}

	hostedPlay(&driver.Options{Terminals: &driver.Terminals{}, OnEvent: show}, driver.SessionConfig{},
		stubagent.Tool{Title: "Build", Kind: acp.ToolExecute, Steps: stubagent.Steps{stubagent.Terminal{Command: "echo built"}}})
	// Output: "built\n", exited with status 0
}

func ExampleAllowPaths() {
	policy := driver.FirstOf(
		driver.RejectPaths(".git", ".env"),
		driver.AllOf(driver.AllowKinds(acp.ToolRead, acp.ToolSearch), driver.AllowPaths()),
		driver.AllowPaths("src", "docs"),
	)

	ask := func(kind acp.ToolKind, path string) stubagent.Step {
		return stubagent.Ask{
			Kind: kind, Path: path,
			Allowed:  stubagent.Steps{stubagent.Say(fmt.Sprintln("may", kind, path))},
			Rejected: stubagent.Steps{stubagent.Say(fmt.Sprintln("may not", kind, path))},
		}
	}
	hostedPlay(nil, driver.SessionConfig{Permission: policy},
		ask(acp.ToolRead, "go.mod"), ask(acp.ToolRead, ".env"),
		ask(acp.ToolEdit, "src/main.go"), ask(acp.ToolEdit, "go.mod"), ask(acp.ToolExecute, "src"))
	// Output:
	// may read go.mod
	// may not read .env
	// may edit src/main.go
	// may not edit go.mod
	// may not execute src
}
