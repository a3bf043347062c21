package teardown

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"
)

// markerEnv holds the markers of all the trees that a process is in, outermost
// first, separated by commas. Receipts outlive a release, so the format is fixed.
const markerEnv = "ACPDRIVE_MARKER"

// marker is "FOLDER.TREE": the id of the state folder ("0" for none), and a
// random id that also names the tree's receipt.
type marker string

// newMarker creates stateDir, if there is one, to learn its real path.
func newMarker(stateDir string) (marker, error) {
	folder := "0"
	if stateDir != "" {
		err := os.MkdirAll(stateDir, 0o700)
		if err == nil {
			folder, err = folderID(stateDir)
		}
		if err != nil {
			return "", fmt.Errorf("state folder %q: %w", stateDir, cause(err))
		}
	}
	var id [16]byte
	rand.Read(id[:])
	return marker(folder + "." + hex.EncodeToString(id[:])), nil
}

// folderID is the same for every spelling of a folder.
func folderID(dir string) (string, error) {
	dir, err := realFolder(dir)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(dir))
	return hex.EncodeToString(sum[:8]), nil
}

// split returns the ids of the state folder and of the tree.
func (m marker) split() (folder, tree string) {
	folder, tree, _ = strings.Cut(string(m), ".")
	return folder, tree
}

// addTo returns env with m after the host's own markers, which an outer driver
// needs even if env was built from nothing. Markers that only env has are
// dropped: an environment copied from a sibling must not join its tree.
func (m marker) addTo(env []string) []string {
	value := string(m)
	if outer := os.Getenv(markerEnv); outer != "" {
		value = outer + "," + value
	}
	env = slices.DeleteFunc(env, func(e string) bool { return strings.HasPrefix(e, markerEnv+"=") })
	return append(env, markerEnv+"="+value)
}

// parseMarkers reads an environment whose entries end in NUL.
func parseMarkers(environ []byte) []marker {
	var all []marker
	for e := range strings.SplitSeq(string(environ), "\x00") {
		if value, ok := strings.CutPrefix(e, markerEnv+"="); ok {
			for m := range strings.SplitSeq(value, ",") {
				all = append(all, marker(m))
			}
		}
	}
	return all
}
