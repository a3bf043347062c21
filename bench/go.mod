module github.com/acpdrive/acpdrive/bench

go 1.26.0

require (
	github.com/coder/acp-go-sdk v0.20.0
	github.com/acpdrive/acpdrive v0.0.0
)

require (
	github.com/go-json-experiment/json v1.27.2 // indirect
	github.com/sourcegraph/jsonrpc2 v0.2.5 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/acpdrive/acpdrive => ../
