package redact

// Known hides only the known secrets. It is for text whose URLs must still
// work, such as a link to sign in with.
func (s *Store) Known(text string) string { return s.hideKnown(text) }
