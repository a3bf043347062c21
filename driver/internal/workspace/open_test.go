//go:build unix

package workspace_test

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/acpdrive/acpdrive/driver/internal/workspace"
)

func TestALinkThatComesAndGoesIsNeverReadThrough(t *testing.T) {
	dir := t.TempDir()
	file, err := workspace.New(dir).Locate(dir + "/f")
	if err = errors.Join(err, os.WriteFile(dir+"/private", []byte("private"), 0o600), os.WriteFile(dir+"/plain", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	var over atomic.Bool
	var swapper sync.WaitGroup
	defer swapper.Wait()
	defer over.Store(true)
	swapper.Go(func() {
		for !over.Load() {
			if err := errors.Join(os.Symlink("private", dir+"/next"), os.Rename(dir+"/next", dir+"/f"),
				os.Link(dir+"/plain", dir+"/next"), os.Rename(dir+"/next", dir+"/f")); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 10000 {
		if text, _ := file.Read(t.Context(), workspace.Window{Lines: workspace.All, MaxBytes: 100}); text != "" {
			t.Fatalf("read %q", text)
		}
	}
}

func TestANameThatCannotBeLookedAtIsNotResolved(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(dir+"/closed", 0); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Lstat(dir + "/closed/f"); !errors.Is(err, fs.ErrPermission) {
		t.Skip("this user may search any directory")
	}
	if path, err := workspace.Resolve(dir + "/closed/f"); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %q, %v; want a denied permission", path, err)
	}
}
