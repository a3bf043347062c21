package confine

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// compilerCaches are the caches without which a compiler fails: the variable
// that moves each, and its name in the user's cache folder.
var compilerCaches = []struct{ variable, name string }{{"GOCACHE", "go-build"}, {"CCACHE_DIR", "ccache"}}

// Environ returns env with temp as the temporary folder. A compiler's cache
// that is not in a writable folder moves into temp too.
func Environ(env []string, temp string, writable []string) []string {
	env = set(slices.Clone(env), "TMPDIR", temp)
	for _, name := range []string{"TMP", "TEMP"} {
		if lookup(env, name) != "" {
			env = set(env, name, temp)
		}
	}
	env = set(env, "TMPPREFIX", filepath.Join(temp, "zsh")) // zsh's here-documents ignore TMPDIR
	for _, c := range compilerCaches {
		dir := cmp.Or(lookup(env, c.variable), filepath.Join(xdgDir(env, "XDG_CACHE_HOME", ".cache"), c.name))
		if !filepath.IsAbs(dir) || holder(writable, resolveExisting(dir)) == "" {
			env = set(env, c.variable, filepath.Join(temp, c.name))
		}
	}
	return env
}

// lookup and set take an environment that names no variable twice.
func lookup(env []string, name string) string {
	for _, entry := range env {
		if n, value, _ := strings.Cut(entry, "="); n == name {
			return value
		}
	}
	return ""
}

func set(env []string, name, value string) []string {
	prefix := name + "="
	return append(slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, prefix) }), prefix+value)
}

// xdgDir returns one of the user's base folders, or "" if env gives no home.
func xdgDir(env []string, variable, inHome string) string {
	if dir := lookup(env, variable); filepath.IsAbs(dir) {
		return dir
	}
	if home := lookup(env, "HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, inHome)
	}
	return ""
}
