package cli_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

// TestScripts runs testdata/script, with these commands added:
//
//	exits CODE PROGRAM ARG...   exec, which must exit with CODE
//	play SCENARIO CODE ARG...   exits CODE acpdrive ARG... -- STUB; the test fails if a process outlives it
//	[!] sent PATTERN            a frame that the latest stub of play received matches
//	unescape FILE               replace the file, a line in Go's string syntax, with its bytes
//	extends FILE SAMPLE         FILE is the JSON object in SAMPLE, with more members at its end
//
// and these conditions: landlock, if every rule of --confine can be enforced, and ci.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("ACPDRIVE_STATE_DIR", filepath.Join(env.WorkDir, "state"))
			env.Values[playerKey{}] = &player{t: env.T().(testing.TB)}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "play": play, "sent": sent, "unescape": unescape, "extends": extends,
		},
		Condition: func(name string) (bool, error) {
			switch name {
			case "landlock":
				support, err := teardown.SupportedConfinement(nil)
				return support.Missing == "", err
			case "ci":
				return os.Getenv("CI") == "true", nil
			}
			return false, errors.New("unknown condition " + name)
		},
	})
}

type playerKey struct{}

type player struct {
	t    testing.TB
	stub *stubtest.Stub
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func play(ts *testscript.TestScript, _ bool, args []string) {
	p, scenario := ts.Value(playerKey{}).(*player), args[0]
	if strings.Contains(scenario, ".") {
		scenario = ts.MkAbs(scenario)
	}
	p.stub = stubtest.Load(p.t, scenario)
	exits(ts, false, slices.Concat([]string{args[1], "acpdrive"}, args[2:], stubArgs(p.stub)))
	p.stub.AwaitExit()
}

// stubArgs returns the arguments that make a stub the agent.
func stubArgs(stub *stubtest.Stub) (args []string) {
	command := stub.Command()
	for name, value := range command.Env.Set {
		args = append(args, "--env", name+"="+value)
	}
	return slices.Concat(args, []string{"--", command.Path}, command.Args)
}

func sent(ts *testscript.TestScript, negated bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	found := false
	for _, message := range ts.Value(playerKey{}).(*player).stub.Received() {
		ts.Logf("%.500s", message.Frame)
		found = found || pattern.Match(message.Frame)
	}
	if found == negated {
		ts.Fatalf("a frame matches: %t", found)
	}
}

func extends(ts *testscript.TestScript, _ bool, args []string) {
	text, sample := ts.ReadFile(args[0]), strings.TrimSuffix(ts.ReadFile(args[1]), "}\n")
	if !strings.HasPrefix(text, sample+",") || !json.Valid([]byte(text)) {
		ts.Fatalf("%s does not begin as %s does", args[0], args[1])
	}
}

func unescape(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}
