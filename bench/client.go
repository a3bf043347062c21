package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A client is a program that does a [work.Job].
type client struct {
	name, label string
	program     program // zero for Node
	colour      string
}

// A program is a Go main package, and the experiment to build it with.
type program struct{ pkg, experiment string }

const (
	nodeModules      = "ACPDRIVE_NODE_MODULES"
	typescriptClient = "cmd/typescript/client.mjs"
)

var (
	ours       = client{"ours", "acpdrive", program{pkg: "./cmd/ours"}, "#0b63c5"}
	oursV2     = client{"ours-v2", "acpdrive, jsonv2", program{"./cmd/ours", "jsonv2"}, "#6ba6e8"}
	coder      = client{"coder", "coder", program{pkg: "./cmd/coder"}, "#7d8590"}
	coderV2    = client{"coder-v2", "coder, jsonv2", program{"./cmd/coder", "jsonv2"}, "#7d8590"}
	typescript = client{"typescript", "TypeScript", program{}, "#7d8590"}
	pipe       = client{"pipe", "Bare pipe", program{pkg: "./cmd/pipe"}, "#c9ced4"}

	clients = []client{ours, oursV2, coder, coderV2, typescript, pipe}

	fastAgent = program{pkg: "./cmd/agent"}
	stubAgent = program{pkg: "../cmd/stubagent"}
	keeper    = program{pkg: "../cmd/acpdrive-keeper"}
	cli       = program{pkg: "../cmd/acpdrive"}
)

func clientNames() (names []string) {
	for _, c := range clients {
		names = append(names, c.name)
	}
	return names
}

func (b *bench) command(c client) []string {
	if c == typescript {
		return []string{"node", "--expose-gc", typescriptClient}
	}
	return []string{b.build(c.program)}
}

// build returns the program's path, and builds it the first time.
func (b *bench) build(p program) string {
	path := filepath.Join(b.dir, "bin", p.experiment, filepath.Base(p.pkg))
	if _, err := os.Stat(path); err == nil || b.err != nil {
		return path
	}
	cmd := exec.CommandContext(b.ctx, "go", "build", "-C", p.pkg, "-buildvcs=false", "-o", path)
	cmd.Env = append(os.Environ(), "GOEXPERIMENT="+p.experiment)
	if output, err := cmd.CombinedOutput(); err != nil {
		b.err = fmt.Errorf("build %s: %w: %s", p.pkg, err, output)
	}
	return path
}
