// Package version tells which release of this module is running.
package version

import (
	"runtime/debug"
	"sync"
)

const module = "github.com/acpdrive/acpdrive"

// String returns the version that the go command recorded for this module, as
// the main one or as a dependency, or "devel" if it recorded none.
var String = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
})
