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
	for name, c := range map[string]struct {
		flags        uintptr
		isMountPoint func(*os.File) bool
	}{
		"writable folder":           {0, isMountPoint},
		"read-only folder":          {unix.MS_RDONLY, isMountPoint},
		"a kernel that cannot tell": {0, func(*os.File) bool { return false }},
	} {
		source, dir := t.TempDir()+"/source", t.TempDir()
		if err := errors.Join(os.WriteFile(source, []byte("a longer text"), 0o600),
			unix.Mount("", dir, "tmpfs", 0, ""), os.WriteFile(dir+"/f", nil, 0o600),
			unix.Mount(source, dir+"/f", "", unix.MS_BIND, ""), unix.Mount("", dir, "", unix.MS_REMOUNT|c.flags, "")); err != nil {
			t.Fatal(err)
		}
		file, err := New(dir).Locate(dir + "/f")
		if err == nil {
			err = file.write(t.Context(), "new", c.isMountPoint)
		}
		if text, _ := os.ReadFile(source); err != nil || string(text) != "new" {
			t.Errorf("%s: the file holds %q; error %v", name, text, err)
		}
		if err := unix.Unmount(dir, unix.MNT_DETACH); err != nil {
			t.Fatal(err)
		}
	}
}
