package projecttest

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/acpdrive/acpdrive/"

func dependencies(t *testing.T, pkg string) []string {
	t.Helper()
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", module+pkg).Output()
	if err != nil {
		t.Fatalf("go list %s: %v", pkg, err)
	}
	return strings.Fields(string(out))
}

func TestDriverCompilesFewLibraries(t *testing.T) {
	allowed := []string{module, "github.com/sourcegraph/jsonrpc2", "golang.org/x/sys/", "golang.org/x/sync/", "github.com/go-json-experiment/json"}
	for _, dep := range dependencies(t, "driver") {
		if !slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(dep, prefix) }) {
			t.Errorf("driver depends on %s", dep)
		}
	}
}

func TestImportsPointOneWay(t *testing.T) {
	layers := []string{"stubagent/stubtest", "driver", "stubagent", "internal/rpc", "transport/stdio", "teardown", "acp"}
	for i, pkg := range layers {
		banned := slices.Clone(layers[:i])
		switch pkg {
		case "driver":
			banned = append(banned, "stubagent")
		case "teardown", "transport/stdio":
			banned = append(banned, "acp")
		}
		deps := dependencies(t, pkg)
		for _, other := range banned {
			if slices.Contains(deps, module+other) {
				t.Errorf("%s depends on %s", pkg, other)
			}
		}
	}
}
