package ext

// ReplacesMeta marks a chunk whose text takes the place of all that its message
// held. It is ours, for the messages of ACP v2.
var ReplacesMeta = []byte(`{"replacesMessage":true}`)

// Replaces reports whether a chunk's _meta has the mark of [ReplacesMeta].
func Replaces(meta []byte) bool { return len(meta) > 0 && isTrue(at(meta, "replacesMessage")) }
