package proc

import (
	"os"
	"slices"
	"strings"
)

// MarkerEnv holds the markers of all the trees that a process is in, outermost
// first, separated by commas. Receipts outlive a release, so the format is fixed.
const MarkerEnv = "ACPDRIVE_MARKER"

// Marker is "FOLDER.TREE": the id of the state folder ("0" for none), and a
// random id that also names the tree's receipt.
type Marker string

// Split returns the ids of the state folder and of the tree.
func (m Marker) Split() (folder, tree string) {
	folder, tree, _ = strings.Cut(string(m), ".")
	return folder, tree
}

// AddTo returns env with the host's own markers, followed by m. An outer driver
// needs the host's markers even if env was built from nothing. Any other marker
// in env is dropped: an environment copied from a sibling must not join its tree.
func (m Marker) AddTo(env []string) []string {
	value := string(m)
	if outer := os.Getenv(MarkerEnv); outer != "" {
		value = outer + "," + value
	}
	env = slices.DeleteFunc(env, func(e string) bool { return strings.HasPrefix(e, MarkerEnv+"=") })
	return append(env, MarkerEnv+"="+value)
}

// ParseMarkers reads an environment whose entries end in NUL.
func ParseMarkers(environ []byte) []Marker {
	var all []Marker
	for e := range strings.SplitSeq(string(environ), "\x00") {
		if value, ok := strings.CutPrefix(e, MarkerEnv+"="); ok {
			for m := range strings.SplitSeq(value, ",") {
				all = append(all, Marker(m))
			}
		}
	}
	return all
}
