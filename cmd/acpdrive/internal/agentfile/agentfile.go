// Package agentfile reads the agents that a user has named, from agents.json in
// their config folder. It never looks in a workspace, because the file says
// what to run and whoever can write a workspace must not decide that.
package agentfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/settings"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

// formatVersion changes only if an older release would misread the file.
const formatVersion = 1

// An Agent is one entry of the file.
type Agent struct {
	// Command is the program and its arguments. If it is empty, Base names the
	// built-in agent to run.
	Command []string
	Base    string
	// Flags are defaults for the command line. They include the entry's
	// variables, as --env.
	Flags []string
}

// Path returns where the file belongs.
func Path() (string, error) {
	dir, err := os.UserConfigDir()
	if err == nil && !filepath.IsAbs(dir) {
		err = fmt.Errorf("the config folder %q is not an absolute path", dir)
	}
	return filepath.Join(dir, "acpdrive", "agents.json"), err
}

// A File is the entries by their names, in lower case.
type File struct {
	Path string
	// Skipped is set if the path leads through a folder of another user, as it
	// does in a container that keeps root's HOME. There are then no entries.
	Skipped error
	entries map[string]jsontext.Value
}

// Read reads the file at path. One that does not exist has no entries. An error
// names the file, and quotes no value that may be a secret.
func Read(path string) (File, error) {
	f := File{Path: path, entries: map[string]jsontext.Value{}}
	text, err := userfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && strings.TrimSpace(text) == "" {
		return f, nil
	} else if errors.Is(err, fs.ErrPermission) && inAnotherUsersFolder(path) {
		f.Skipped = err
		return f, nil
	} else if err != nil {
		return f, err
	}
	if err := f.parse(text); err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// inAnotherUsersFolder reports whether path is below a folder that its owner may
// enter and we may not. A folder of our own that has been closed does not count:
// the file in it may hold flags such as --confine.
func inAnotherUsersFolder(path string) bool {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err == nil {
			return dir != path && info.IsDir() && info.Mode()&0o100 != 0
		}
	}
	return false
}

func (f *File) parse(text string) error {
	data, err := settings.JSON(text)
	if err != nil {
		return err
	}
	var top struct {
		Version int                       `json:"version"`
		Agents  map[string]jsontext.Value `json:"agents"`
		Schema  string                    `json:"$schema"`
	}
	if err = decode(data, &top); top.Version > formatVersion {
		return fmt.Errorf("its version, %d, needs a later release", top.Version)
	} else if err != nil {
		return err
	}
	for name, value := range top.Agents {
		if name = strings.ToLower(strings.TrimSpace(name)); f.entries[name] != nil {
			return fmt.Errorf("the agent %q appears twice", name)
		}
		f.entries[name] = value
	}
	return nil
}

// Names returns the entries' names, sorted.
func (f File) Names() []string { return slices.Sorted(maps.Keys(f.entries)) }

// Agent returns the entry of that name, or nil. Only that entry has to be valid.
func (f File) Agent(name string) (*Agent, error) {
	if f.entries[name] == nil {
		return nil, nil
	}
	agent, err := f.agent(name)
	if err != nil {
		return nil, fmt.Errorf("%s: agent %q: %w", f.Path, name, err)
	}
	return agent, nil
}

func (f File) agent(name string) (*Agent, error) {
	var e struct {
		Agent   string                     `json:"agent"`
		Command string                     `json:"command"`
		Args    []settings.Scalar          `json:"args"`
		Env     map[string]settings.Scalar `json:"env"`
		Flags   []settings.Scalar          `json:"flags"`
	}
	if err := decode(f.entries[name], &e); err != nil {
		return nil, err
	}
	var x settings.Expander
	var homeErr error
	expand := func(word settings.Scalar) string {
		text, err := userfile.ExpandHome(x.Expand(string(word)))
		homeErr = cmp.Or(homeErr, err)
		return text
	}
	a := &Agent{}
	switch {
	case e.Command != "" && e.Agent != "":
		return nil, errors.New(`give "command" or "agent", not both`)
	case e.Command == "" && len(e.Args) > 0:
		return nil, errors.New(`"args" needs a "command"`)
	case e.Command == "":
		a.Base = cmp.Or(strings.ToLower(e.Agent), name)
	default:
		program := expand(settings.Scalar(e.Command))
		if !filepath.IsAbs(program) && filepath.Base(program) != program {
			program = filepath.Join(filepath.Dir(f.Path), program) // never the current directory
		}
		a.Command = []string{program}
	}
	for _, arg := range e.Args {
		a.Command = append(a.Command, expand(arg))
	}
	for _, variable := range slices.Sorted(maps.Keys(e.Env)) {
		a.Flags = append(a.Flags, "--env", variable+"="+expand(e.Env[variable]))
	}
	for _, flag := range e.Flags {
		a.Flags = append(a.Flags, expand(flag))
	}
	return a, cmp.Or(x.Err(), homeErr)
}

// decode takes keys in any letter case, and refuses one that it does not know.
func decode[T any](data []byte, into *T) error {
	err := json.Unmarshal(data, into, json.MatchCaseInsensitiveNames(true), json.RejectUnknownMembers(true))
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		return fmt.Errorf("unknown key %q", wrong.JSONPointer.LastToken())
	} else if ok && wrong.JSONPointer == "" {
		return errors.New("it must be a JSON object")
	} else if ok {
		return fmt.Errorf("%q has a value of the wrong type", strings.TrimPrefix(string(wrong.JSONPointer), "/"))
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%q: %w", strings.TrimPrefix(string(syntax.JSONPointer), "/"), syntax.Err)
	}
	return err
}
