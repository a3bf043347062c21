// Package acp defines the messages of the Agent Client Protocol, version 1, as
// Go types, and encodes and decodes their JSON. It does no I/O.
//
// # Conventions
//
// Names are the schema's, in Go spelling. An optional field is zero when it is
// absent. It is a pointer if zero and absent mean different things, and a
// [Patch] if null and absent do. Meta is the raw JSON of the "_meta" object,
// which ACP reserves for extensions.
//
// A value that a later version of the protocol adds is not an error. Enums are
// strings, and may hold values that have no constant here.
// [Update], [ContentBlock], [ToolCallContent], [ResourceContents] and
// [MCPServer] are sealed interfaces, each with an Unknown variant that keeps
// its JSON. Smaller unions are structs in which one field, such as Type, says
// which of the other fields apply. Their Extra field keeps unknown members.
//
// Later releases may add fields, constants and variants. A value that is Unknown
// or in Extra today will then arrive typed. To keep working, code that reads
// such a value should use [Update.UpdateKind] and [Marshal] instead of Raw.
// The "acp" struct tags are private to this package.
//
// # JSON
//
// Every type round-trips through encoding/json. [Marshal] and [Unmarshal] do
// the same faster, and Unmarshal adds the protocol's rules on what may be
// missing or malformed.
//
// Do not embed these types in a struct that you encode. Many have JSON methods,
// which would be promoted and hide the struct's other fields.
//
// All functions are safe for concurrent use. The types are plain data, with
// no locks of their own.
package acp
