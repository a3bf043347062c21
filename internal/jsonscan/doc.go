// Package jsonscan is a strict JSON lexer for code that decodes in one pass.
//
// It accepts what encoding/json.Valid accepts, up to [MaxDepth] levels of
// nesting, and validates every byte that it moves past. As in encoding/json,
// invalid UTF-8 in a string is no error and decodes to U+FFFD.
package jsonscan
