// Package acp is the vocabulary of the Agent Client Protocol, version 1: its
// messages as Go types, and their JSON. It does no I/O.
//
// # Conventions
//
// Names are the schema's, in Go spelling. An optional field is its zero value
// when absent, a pointer where zero and absent differ, and a [Patch] where
// null and absent differ. Meta is the "_meta" object that ACP sets aside for
// extensions, as raw JSON.
//
// The protocol grows, and nothing new is an error. Enums are open strings.
// [Update], [ContentBlock], [ToolCallContent], [ResourceContents] and
// [MCPServer] are sealed interfaces, each with an Unknown variant that keeps
// its JSON. Smaller unions are structs in which one field, such as Type, says
// which of the others count, and Extra keeps what is not known.
//
// Later releases may add fields, constants and variants. What is Unknown or in
// Extra today then arrives typed instead. Code that reads such a thing keeps
// working if it starts from [Update.UpdateKind] and [Marshal], not from Raw.
// The "acp" struct tags are private to this package.
//
// # JSON
//
// Every type round-trips through encoding/json. [Marshal] and [Unmarshal] do
// the same faster, and Unmarshal adds the protocol's rules on what may be
// missing or malformed. Many types have JSON methods, so give one a field name
// in a struct of your own: embedded, it would take over that struct's JSON.
//
// All functions are safe for concurrent use. The types are plain data, with
// no locks of their own.
package acp
