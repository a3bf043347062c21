package workspace

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/acpdrive/acpdrive/internal/testing/nstest"
)

func TestAFileThatIsAMountPointIsWrittenInPlace(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	for name, flags := range map[string]uintptr{"writable folder": 0, "read-only folder": unix.MS_RDONLY} {
		source, dir := t.TempDir()+"/source", t.TempDir()
		if err := errors.Join(os.WriteFile(source, []byte("a longer text"), 0o600),
			unix.Mount("", dir, "tmpfs", 0, ""), os.WriteFile(dir+"/f", nil, 0o600),
			unix.Mount(source, dir+"/f", "", unix.MS_BIND, ""), unix.Mount("", dir, "", unix.MS_REMOUNT|flags, "")); err != nil {
			t.Fatal(err)
		}
		file, err := New(dir).Locate(dir + "/f")
		if err == nil {
			err = file.Write(t.Context(), "new")
		}
		if text, _ := os.ReadFile(source); err != nil || string(text) != "new" {
			t.Errorf("%s: the file holds %q; error %v", name, text, err)
		}
		if err := unix.Unmount(dir, unix.MNT_DETACH); err != nil {
			t.Fatal(err)
		}
	}
}
