package mounts

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/driver/internal/workspace"
)

func table(t *testing.T, localAndRemote ...string) *Table {
	t.Helper()
	table := &Table{}
	for i := 0; i < len(localAndRemote); i += 2 {
		if err := table.Add(localAndRemote[i], localAndRemote[i+1]); err != nil {
			t.Fatal(err)
		}
	}
	return table
}

func TestPathsGoThereAndBack(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "a b", "é")
	for at, want := range map[string]string{"/": "/a b/é", "/far//work/": "/far/work/a b/é"} {
		mounts := table(t, dir, at)
		remote, errThere := mounts.Remote(file)
		local, errBack := mounts.Local(remote)
		if remote != want || local != file {
			t.Errorf("at %q: %q, %v; back: %q, %v", at, remote, errThere, local, errBack)
		}
	}
}

func TestWindowsReadsNoMoreIntoANameThanTheAgent(t *testing.T) {
	mounts := table(t, t.TempDir(), "/work")
	for _, name := range []string{`..\x`, `a\b`, "C:", "NUL"} {
		if local, err := mounts.Local("/work/" + name); errors.Is(err, ErrOutside) != (runtime.GOOS == "windows") {
			t.Errorf("%s is %q, %v", name, local, err)
		}
	}
}

func TestLinksAreFollowedAsTheAgentWould(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making a link needs a privilege")
	}
	work, lib := t.TempDir(), t.TempDir()
	if err := errors.Join(os.Symlink("/far/lib/v1", work+"/lib"), os.Symlink("/far/work/loop", work+"/loop"), os.Symlink("../lib", work+"/up")); err != nil {
		t.Fatal(err)
	}
	mounts := table(t, work, "/far/work", lib, "/far/lib")
	for remote, want := range map[string]string{"/far/work/lib/f": lib + "/v1/f", "/far/work/lib/../f": lib + "/f", "//far/./work": work} {
		if got, err := mounts.Local(remote); got != want {
			t.Errorf("%s is %q, %v; want %q", remote, got, err, want)
		}
	}
	for remote, want := range map[string]error{
		"/far/work/loop": workspace.ErrLoop, "/far/work/up/f": ErrOutside, "/far": ErrOutside, "/far/other/../work": ErrOutside,
		"far/work": workspace.ErrRelative, "/far/work" + strings.Repeat("/.", workspace.MaxPath): workspace.ErrTooLong,
	} {
		if got, err := mounts.Local(remote); !errors.Is(err, want) {
			t.Errorf("%.40s is %q, %v; want %v", remote, got, err, want)
		}
	}
}
