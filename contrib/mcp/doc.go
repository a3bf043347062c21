// Package acpmcp gives an agent Go functions as tools.
//
// [NewTool] makes a tool of a typed function, and [Open] opens a session that
// has it. The tools are served over MCP's streamable HTTP, on a loopback port
// and behind a token that belong to that one session. They end when it does.
//
// The agent must run on this machine, be able to reach its loopback interface,
// and offer MCP over HTTP. A function runs in this process with its rights,
// and its arguments come from a model: treat them as untrusted input.
package acpmcp
