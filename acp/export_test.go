package acp

import "hash/maphash"

// ReseedStringCache must not be called while anything is being decoded.
func ReseedStringCache() { stringSeed = maphash.MakeSeed() }
