package driver

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/acpdrive/acpdrive/acp"
)

func TestEnvInheritsAllowsUnsetsAndSets(t *testing.T) {
	for _, name := range []string{"ZZ_A", "ZZ_AB", "ZZ_C"} {
		t.Setenv(name, "host")
	}
	for _, c := range []struct {
		env  Env
		want []string
	}{
		{Env{}, []string{"ZZ_A=host", "ZZ_AB=host", "ZZ_C=host"}},
		{Env{Allow: []string{}}, nil},
		{Env{Allow: []string{"ZZ_A"}}, []string{"ZZ_A=host"}},
		{Env{Allow: []string{"ZZ_A*"}, Unset: []string{"ZZ_A"}}, []string{"ZZ_AB=host"}},
		{Env{Unset: []string{"ZZ_A*"}, Set: map[string]string{"ZZ_A": "a=b", "ZZ_C": ""}}, []string{"ZZ_A=a=b", "ZZ_C="}},
	} {
		env := c.env.Environ()
		if env == nil {
			t.Errorf("%+v gives nil, which inherits everything", c.env)
		}
		got := slices.DeleteFunc(env, func(pair string) bool { return !strings.HasPrefix(pair, "ZZ_") })
		if diff := cmp.Diff(c.want, slices.Sorted(slices.Values(got)), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%+v (-want +got):\n%s", c.env, diff)
		}
	}
}

func TestAttachTakesTheRichestFormOffered(t *testing.T) {
	dir := t.TempDir()
	all := Capabilities{Images: true, Audio: true, EmbeddedResources: true}
	noURI := cmp.FilterPath(func(p cmp.Path) bool { return p.Last().String() == ".URI" }, cmp.Ignore())
	for _, c := range []struct {
		name, data string
		offers     Capabilities
		want       acp.ContentBlock
	}{
		{"a.PNG", "\x89P", all, &acp.ImageContent{Data: "iVA=", MIMEType: "image/png"}},
		{"a b#.png", "\x89P", Capabilities{}, &acp.ResourceLink{Name: "a b#.png", MIMEType: "image/png", Size: new(int64(2))}},
		{"a.ts", "é", all, &acp.EmbeddedResource{Resource: &acp.TextResourceContents{Text: "é"}}},
		{"a.pdf", "\x89P", all, &acp.EmbeddedResource{Resource: &acp.BlobResourceContents{Blob: "iVA=", MIMEType: "application/pdf"}}},
	} {
		path := filepath.Join(dir, c.name)
		if err := os.WriteFile(path, []byte(c.data), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := attach(path, c.offers, nil)
		if diff := cmp.Diff(c.want, got, noURI); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", c.name, err, diff)
		}
		if link, ok := got.(*acp.ResourceLink); ok && (!strings.HasPrefix(link.URI, "file:///") || !strings.HasSuffix(link.URI, "/a%20b%23.png")) {
			t.Errorf("URI = %q", link.URI)
		}
	}
	if _, err := attach(dir, all, nil); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a directory gives %v", err)
	}
}

func TestPathsReachTheAgentAsTheKernelReadsThem(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs links, and names that are not UTF-8")
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err := errors.Join(err, os.MkdirAll(dir+"/real/sub", 0o700), os.Mkdir(dir+"/real/x", 0o700), os.Symlink("real/sub", dir+"/link")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir + "/link")
	for path, want := range map[string]string{"": dir + "/link", "../x": dir + "/real/x", dir + "/link/../x": dir + "/real/x"} {
		if got, err := absolute(path); err != nil || got != want {
			t.Errorf("%q gives %q, %v; want %q", path, got, err, want)
		}
	}
	if _, err := absolute("d\xe9"); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
		t.Errorf("error = %v", err)
	}
}
