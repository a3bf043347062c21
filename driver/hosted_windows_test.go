package driver_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

func TestHostedFilesAndCommandLinesWorkOnWindows(t *testing.T) {
	dir := t.TempDir()
	agent := stubtest.New(t, stubagent.Scenario{Turn: stubagent.Steps{
		stubagent.WriteFile{Path: `a\f.txt`, Content: "one\r\ntwo\r\n"}, stubagent.Say("${answer.error.message}"),
		stubagent.ReadFile{Path: "A/F.TXT", Line: 2}, stubagent.Say("${answer.result.content}${answer.error.message}"),
		stubagent.WriteFile{Path: dir + `\..\out`}, stubagent.Say("${answer.error.code}\n"),
		stubagent.Terminal{Command: `echo "a b"&& echo c&& exit 3`},
		stubagent.Say("${answer.result.output}${answer.result.exitStatus.exitCode}${answer.error.message}"),
	}}).Connect(&driver.Options{Files: &driver.Files{}, Terminals: &driver.Terminals{}})
	session, err := agent.NewSession(t.Context(), driver.SessionConfig{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	result, err := session.Run(t.Context(), driver.Text("go"))
	if diff := cmp.Diff("two\r\n-32602\n\"a b\"\r\nc\r\n3", result.Text); diff != "" || err != nil {
		t.Errorf("error %v; reply (-want +got):\n%s", err, diff)
	}
	if _, err := os.Stat(filepath.Join(dir, "..", "out")); err == nil {
		t.Error("a file was written outside")
	}
}
