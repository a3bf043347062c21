package projecttest

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTeardownsPackagesImportOnlyTheKernelsPackages(t *testing.T) {
	const internal = "teardown/internal/"
	for _, name := range []string{"proc", "scan", "receipt", "confine", "landlock", "meter", "cgroup"} {
		allowed := []string{module + internal + name, module + internal + "proc", module + internal + "landlock"}
		for _, dep := range dependencies(t, internal+name) {
			if !slices.Contains(allowed, dep) && !strings.HasPrefix(dep, "golang.org/x/sys/") {
				t.Errorf("%s depends on %s", name, dep)
			}
		}
	}
}

// The compiler keeps a child behind its guard. This keeps the rest of teardown
// from going to the kernel by number.
func TestOnlyProcSignalsOrReaps(t *testing.T) {
	call := regexp.MustCompile(`\b(unix|syscall|windows|os)\.(Kill|Tgkill|PidfdSendSignal|Wait4|Waitid|Terminate\w+|FindProcess)\(`)
	for name, text := range files(t, ".go") {
		if !strings.HasPrefix(name, "teardown/") || strings.HasSuffix(name, "_test.go") || path.Dir(name) == "teardown/internal/proc" {
			continue
		}
		if found := call.FindString(text); found != "" {
			t.Errorf("%s calls %s)", name, found)
		}
	}
}
