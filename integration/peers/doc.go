// Package peers tests the stub agent with ACP clients that share no code with
// this project, and its folder websocket tests the driver with such a server.
// It is a module of its own so that they stay out of the project's dependencies.
package peers
