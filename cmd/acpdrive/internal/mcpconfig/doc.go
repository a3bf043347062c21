// Package mcpconfig reads the "mcpServers" of a JSON file, as users of Claude,
// Cursor and Gemini write them.
package mcpconfig
