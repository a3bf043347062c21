package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/acpdrive/acpdrive"

// An installer is a machine that has Go, git and a copy of this repository's HEAD.
type installer struct {
	t   *testing.T
	env []string
}

func (m installer) run(dir, program string, args ...string) string {
	m.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(m.t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), m.env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (m installer) check(bin, version string) {
	m.t.Helper()
	program := filepath.Join(bin, "acpdrive")
	if got := m.run(bin, program, "--version"); !regexp.MustCompile(`^acpdrive version ` + version + `$`).MatchString(got) {
		m.t.Errorf("--version printed %q, want %s", got, version)
	}
	if got := m.run(bin, program, "run", "--agent", "stub", "hello"); got != "hello" {
		m.t.Errorf("the reply is %q", got)
	}
	if err := os.RemoveAll(bin); err != nil {
		m.t.Fatal(err)
	}
}

func TestInstallsWhileUnpublished(t *testing.T) {
	if os.Getenv("ACPDRIVE_TEST_INSTALL") == "" {
		t.Skip("builds everything afresh; set ACPDRIVE_TEST_INSTALL=1")
	}
	m, scratch := installer{t: t}, t.TempDir()
	root := m.run(".", "git", "rev-parse", "--show-toplevel")
	repo, bin := filepath.Join(scratch, "repo"), filepath.Join(scratch, "bin")
	m.run(scratch, "git", "init", "--quiet", "--bare", "--initial-branch=main", repo)
	m.run(repo, "git", "fetch", "--quiet", "--update-shallow", root, "HEAD:main")

	// A module cache of its own keeps this commit out of the user's, which
	// serves the dependencies. Git may reach nothing but files.
	proxies := strings.FieldsFunc(m.run(".", "go", "env", "GOPROXY"), func(r rune) bool { return r == ',' || r == '|' })
	proxies = slices.DeleteFunc(proxies, func(p string) bool { return p == "direct" || p == "off" })
	proxies = slices.Insert(proxies, 0, fileURL(filepath.Join(m.run(".", "go", "env", "GOMODCACHE"), "cache", "download")))
	m.env = []string{
		"GOMODCACHE=" + filepath.Join(scratch, "modules"), "GOFLAGS=-modcacherw -trimpath", "GOWORK=off", "GOBIN=" + bin,
		"GOPROXY=" + strings.Join(proxies, ","), "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file", "ACPDRIVE_STATE_DIR=" + filepath.Join(scratch, "state"),
		"GOPRIVATE=" + module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url." + fileURL(repo) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}

	t.Log("from a git URL")
	m.run(scratch, "go", "install", module+"/cmd/acpdrive@main")
	m.check(bin, `v\d\S+`)

	t.Log("from an archive")
	m.run(repo, "git", "archive", "--prefix=acpdrive/", "-o", filepath.Join(scratch, "acpdrive.tar.gz"), "main")
	m.run(scratch, "tar", "-xzf", "acpdrive.tar.gz")
	source := filepath.Join(scratch, "acpdrive")
	m.run(source, "go", "install", "./cmd/acpdrive")
	m.check(bin, "devel")

	for _, depend := range [][]string{{"get", module + "@main"}, {"mod", "edit", "-require", module + "@v0.0.0", "-replace", module + "=" + source}} {
		t.Log("as a library, by go", depend)
		app := filepath.Join(scratch, "app-"+depend[0])
		if err := os.CopyFS(app, os.DirFS(filepath.Join(source, "examples", "quickstart"))); err != nil {
			t.Fatal(err)
		}
		m.run(app, "go", "mod", "init", "app")
		m.run(app, "go", depend...)
		m.run(app, "go", "mod", "tidy")
		m.run(app, "go", "build", ".")
	}
}

func fileURL(path string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}
