package receipt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// publishLocked writes text to draft and renames it to path. It takes no lock:
// with no PID namespaces here, the owner's identity is always enough.
func publishLocked(draft, path string, text []byte) (*os.File, error) {
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return nil, err
	}
	// A file cannot be replaced while a reader or a virus scanner has it open.
	err := os.Rename(draft, path)
	for wait := time.Millisecond; fileInUse(err) && wait < time.Second; wait *= 2 {
		time.Sleep(wait)
		err = os.Rename(draft, path)
	}
	return nil, err
}

func fileInUse(err error) bool {
	return errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
}

// openReceiptFile, unlike os.Open, lets the owner remove the file meanwhile.
func Open(path string) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	open := func() (windows.Handle, error) {
		return windows.CreateFile(name, windows.GENERIC_READ, share, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_OPEN_REPARSE_POINT, 0)
	}
	// A file that is being replaced or removed is refused for a moment.
	h, err := open()
	for wait := time.Millisecond; fileInUse(err) && wait < 100*time.Millisecond; wait *= 2 {
		time.Sleep(wait)
		h, err = open()
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(h), path), nil
}

func Held(*os.File) bool { return false }

// checkOwner accepts a file of the user's, or of a group that may own
// the user's files: an elevated process writes as Administrators.
func checkOwner(f *os.File, _ fs.FileInfo) error {
	descriptor, err := windows.GetSecurityInfo(windows.Handle(f.Fd()), windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return fmt.Errorf("read the receipt's owner: %w", err)
	}
	owner, _, err := descriptor.Owner()
	if err != nil {
		return fmt.Errorf("read the receipt's owner: %w", err)
	}
	token := windows.GetCurrentProcessToken()
	if user, err := token.GetTokenUser(); err == nil && owner.Equals(user.User.Sid) {
		return nil
	}
	if groups, err := token.GetTokenGroups(); err == nil {
		for _, group := range groups.AllGroups() {
			if group.Attributes&windows.SE_GROUP_OWNER != 0 && owner.Equals(group.Sid) {
				return nil
			}
		}
	}
	return fmt.Errorf("the receipt belongs to another user (%s)", owner)
}

// LockFolder takes no lock. Turns only spare an orphan a second TERM, and
// Windows has no TERM.
func LockFolder(context.Context, string) (unlock func(), err error) { return func() {}, nil }
