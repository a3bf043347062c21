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

// The driver's mechanisms take plain values. Each may import only the packages of
// this module that are listed for it, so none can see an Agent or a Session.
func TestTheDriversMechanismsImportOnlyWhatIsBelowThem(t *testing.T) {
	allowed := map[string][]string{
		"clock":     nil,
		"queue":     nil,
		"journal":   nil,
		"workspace": nil,
		"hooks":     {"driver/internal/queue"},
		"updates":   {"driver/internal/memsize", "acp"},
		"ext":       {"acp"},
		"tools":     {"driver/internal/memsize", "driver/internal/ext", "acp"},
		"dialect":   {"driver/internal/memsize", "driver/internal/ext", "acp"},
		"routes":    {"acp", "driver/internal/queue"},
		"mounts":    {"acp", "driver/internal/workspace"},
		"pathrule":  {"acp", "driver/internal/mounts", "driver/internal/workspace"},
		"terminal":  {"teardown"},
		"form":      {"acp"},
		"memsize":   nil,
		"leftover":  {"teardown"},
		"host":      {"driver/internal/mounts", "driver/internal/leftover", "acp", "teardown", "driver/internal/terminal", "driver/internal/workspace"},
		"pool":      {"teardown", "driver/internal/leftover", "driver/internal/hooks"},
	}
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"driver/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		name := strings.TrimPrefix(paths[0], module+"driver/internal/")
		below, listed := allowed[name]
		if !listed {
			t.Errorf("driver/internal/%s is not in this test's table", name)
		}
		for _, path := range paths[1:] {
			dep, ours := strings.CutPrefix(path, module)
			plumbing := strings.HasPrefix(dep, "internal/") && dep != "internal/rpc"
			if ours && !plumbing && !slices.Contains(below, dep) {
				t.Errorf("driver/internal/%s imports %s", name, dep)
			}
		}
	}
}

func TestRPCKnowsNeitherProcessesNorACP(t *testing.T) {
	allowed := []string{"internal/rpc", "internal/jsonscan", "internal/plain"}
	for _, path := range dependencies(t, "internal/rpc") {
		if dep, ours := strings.CutPrefix(path, module); ours && !slices.Contains(allowed, dep) {
			t.Errorf("internal/rpc depends on %s", dep)
		}
	}
}

func TestSharedPackagesDoNotImportTheDriver(t *testing.T) {
	if slices.Contains(dependencies(t, "internal/..."), module+"driver") {
		t.Error("a package under internal/ depends on driver")
	}
}
