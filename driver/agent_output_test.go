package driver_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

func TestALoginLinkOnEitherStreamComesWholeWhileAuthenticateWaits(t *testing.T) {
	link := "https://login.example.test/?token=abcdefgh&scope=" + strings.Repeat("s", 3000) + "&state=END"
	for name, step := range map[string]stubagent.Step{
		"stderr":             stubagent.Stderr("Open " + link + "\r\n"),
		"stderr, no newline": stubagent.Stderr("Open \x1b[4m" + link),
		"stdout":             stubagent.Raw("Open " + link + "\n"),
	} {
		t.Run(name, func(t *testing.T) {
			stub := stubtest.New(t, stubagent.Scenario{On: map[string]stubagent.Steps{acp.MethodAuthenticate: {step, stubagent.Pause("browser")}}})
			shown := make(chan driver.Output, 1)
			agent, err := driver.Start(t.Context(), stub.Command(), &driver.Options{OnOutput: func(o driver.Output) { shown <- o }})
			if err != nil {
				t.Fatal(err)
			}
			defer agent.Close()
			done := make(chan error)
			go func() { done <- agent.Authenticate(t.Context(), "stub") }()
			if o := <-shown; o.Text != "Open "+link || !o.Login || o.Agent != agent {
				t.Errorf("got %q, Login %t", o.Text, o.Login)
			}
			stub.Release("browser")
			if err := <-done; err != nil {
				t.Error(err)
			}
		})
	}
}

func TestStderrComesInRedactedLinesAndNoneIsLost(t *testing.T) {
	long := strings.Repeat("s3cret-value ", 3000)
	cmd := stubtest.New(t, stubagent.Scenario{
		OnEOF: stubagent.Steps{stubagent.Stderr("key s3cret-"), stubagent.Stderr("value\nhttps://a.test/?token=abcdefgh\n" + long + "\nunended")},
	}).Command()
	cmd.Env.Set["MY_TOKEN"] = "s3cret-value"
	var lines []string
	agent, err := driver.Start(t.Context(), cmd, &driver.Options{OnOutput: func(o driver.Output) {
		if lines = append(lines, o.Text); o.Login {
			t.Errorf("%q is marked as a login", o.Text)
		}
	}})
	if err == nil {
		err = agent.Close()
	}
	if err != nil || len(lines) != 6 {
		t.Fatalf("got %v and %d lines: %.40q", err, len(lines), lines)
	}
	same(t, []string{"key [redacted]", "https://a.test/?token=[redacted]", strings.Repeat("[redacted] ", 3000), "unended"},
		[]string{lines[0], lines[1], strings.Join(lines[2:5], ""), lines[5]})
}

func TestAnExitErrorKeepsTheLineAboveALongStackTrace(t *testing.T) {
	const cause = "Error: settings.toml is not readable"
	trace := strings.Repeat("    at async loadStep (file:///home/someone/node_modules/helper/dist/settings.js:41:7)\n", 10_000)
	stub := stubtest.New(t, stubagent.Scenario{OnStart: stubagent.Steps{stubagent.Stderr(cause + "\n" + trace + "\nNode.js v22\n"), stubagent.Exit(1)}})
	if _, err := driver.Start(t.Context(), stub.Command(), nil); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v", err)
	}
}

func TestTranscriptNamesTheFileThatWasMade(t *testing.T) {
	agent, err := driver.Connect(t.Context(), stubtest.New(t, stubagent.Scenario{}).Conn(), &driver.Options{Record: filepath.Join(t.TempDir(), "run-*.jsonl")})
	if err == nil {
		err = agent.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(agent.Transcript()); !strings.Contains(string(text), acp.MethodInitialize) {
		t.Errorf("read %q, %v", text, err)
	}
}
