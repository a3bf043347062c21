// Package filechange carries, in the _meta of a diff of ACP v1, what only a diff
// of v2 can say.
package filechange

import "encoding/json"

// A Note says what is done to a diff's path. It is zero for a diff of v1.
type Note struct {
	// Operation is add, delete, modify, move or copy.
	Operation string `json:"operation"`
	FileType  string `json:"fileType,omitempty"`
	// A move or a copy has a diff for each of its paths, which names the other.
	OldPath string `json:"oldPath,omitempty"`
	NewPath string `json:"newPath,omitempty"`
	// NoText says that the diff's texts are empty only because the agent gave none.
	NoText bool `json:"noText,omitempty"`
}

type meta struct {
	Change Note `json:"change"`
}

// Meta returns the note as a _meta.
func (n Note) Meta() json.RawMessage {
	data, _ := json.Marshal(meta{n})
	return data
}

// Read returns the note in a diff's _meta.
func Read(data json.RawMessage) Note {
	var m meta
	_ = json.Unmarshal(data, &m) // any other _meta has no note
	return m.Change
}

// ReachesBelow reports whether the change may affect all that is under its path.
func (n Note) ReachesBelow() bool {
	return n.Operation == "delete" || n.Operation == "move" || n.Operation == "copy"
}
