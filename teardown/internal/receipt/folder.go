package receipt

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

const (
	Folder   = "receipts"
	Ext      = ".json"
	DraftExt = ".tmp"
)

// Path names the receipt of a tree, by the second half of its marker.
func Path(stateDir, tree string) string {
	return filepath.Join(stateDir, Folder, tree+Ext)
}

// realFolder resolves the links in as much of dir as exists, so that a state
// folder's processes are still recognised after it has been deleted.
func realFolder(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("no folder named")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if parent := filepath.Dir(dir); errors.Is(err, os.ErrNotExist) && parent != dir {
		resolved, err = realFolder(parent)
		resolved = filepath.Join(resolved, filepath.Base(dir))
	}
	return resolved, err
}

// NewMarker creates stateDir, if there is one, to learn its real path.
func NewMarker(stateDir string) (proc.Marker, error) {
	folder := "0"
	if stateDir != "" {
		err := os.MkdirAll(stateDir, 0o700)
		if err == nil {
			folder, err = FolderID(stateDir)
		}
		if err != nil {
			return "", fmt.Errorf("state folder %q: %w", stateDir, proc.Cause(err))
		}
	}
	var id [16]byte
	rand.Read(id[:])
	return proc.Marker(folder + "." + hex.EncodeToString(id[:])), nil
}

// FolderID is the same for every spelling of a folder.
func FolderID(dir string) (string, error) {
	dir, err := realFolder(dir)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(dir))
	return hex.EncodeToString(sum[:8]), nil
}
