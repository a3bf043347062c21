// Package realagents tests the driver against Claude, Codex, Copilot, Gemini,
// OpenCode, pi, Qwen Code and an agent on the official TypeScript SDK, offline,
// on a mock model.
//
// scripts/test-real-agents installs them and runs the tests, which skip when
// ACPDRIVE_NODE_MODULES is unset. docs/agents.md has the rest.
package realagents
