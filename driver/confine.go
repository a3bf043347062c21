package driver

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/workspace"
	"github.com/acpdrive/acpdrive/teardown"
)

// Confined returns the confinement that the agent is under, or nil if its
// [Command] asked for none.
func (a *Agent) Confined() *teardown.Confined { return a.link.confined() }

// A fileCheck may refuse a hosted read or write of a file in a session's directories.
type fileCheck = func(ctx context.Context, path string, write bool, content string) error

// confineFiles returns a check that holds hosted files to c, and then asks next,
// which may be nil. This process serves those files, so the kernel does not do
// it. The rules therefore hold here even where best effort has dropped them.
func confineFiles(c teardown.Confinement, dirs []string, next fileCheck) fileCheck {
	if !c.Writes && !c.Reads {
		return next
	}
	// A path comes with no link below its directory. The directory itself may be a
	// link, and is served from where that led when the session opened.
	real := make([]string, len(dirs))
	for i, dir := range dirs {
		real[i], _ = workspace.Resolve(dir) // if it fails, the directory is not served
	}
	readable := slices.Concat(c.Writable, c.Readable)
	return func(ctx context.Context, path string, write bool, content string) error {
		ruled, open, verb := c.Reads, readable, "read"
		if write {
			ruled, open, verb = c.Writes, c.Writable, "write"
		}
		for i, dir := range dirs {
			if name, ok := workspace.Within(dir, path); ruled && ok && !withinAny(open, filepath.Join(real[i], name)) {
				return &acp.Error{Code: acp.CodeInvalidParams, Message: fmt.Sprintf("%.1000q: permission denied: the agent is confined, and may not %s there", path, verb)}
			}
		}
		if next == nil {
			return nil
		}
		return next(ctx, path, write, content)
	}
}

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		_, ok := workspace.Within(dir, path)
		return ok
	})
}
