package stubagent

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

const fileVersion = "1"

//go:embed builtin/*.yaml
var builtins embed.FS

// Builtins returns the names of the built-in scenarios, sorted.
func Builtins() []string {
	files, _ := builtins.ReadDir("builtin") // embedded, so it cannot fail
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	slices.Sort(names)
	return names
}

// Load returns the built-in scenario of that name, or else reads the file at
// that path. A built-in's name has no dot or slash.
func Load(nameOrPath string) (Scenario, error) {
	if data, err := builtins.ReadFile("builtin/" + strings.ToLower(nameOrPath) + ".yaml"); err == nil {
		return Parse(data)
	}
	text, err := userfile.Read(nameOrPath)
	if errors.Is(err, fs.ErrNotExist) {
		return Scenario{}, fmt.Errorf("scenario %q is neither built in (see --list) nor a file: %w", nameOrPath, err)
	} else if err != nil {
		return Scenario{}, fmt.Errorf("scenario: %w", err)
	}
	scenario, err := parse(text)
	if err != nil {
		return Scenario{}, fmt.Errorf("scenario %s: %w", nameOrPath, err)
	}
	for _, path := range []*string{&scenario.Replay, &scenario.Store} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(filepath.Dir(nameOrPath), *path)
		}
	}
	return scenario, nil
}

// Parse reads a scenario file's content. An error gives the line and the cause.
func Parse(data []byte) (Scenario, error) {
	text, err := userfile.Text(data)
	if err != nil {
		return Scenario{}, err
	}
	return parse(text)
}

func parseYAML(text string) (*yaml.Node, error) {
	var document, second yaml.Node
	documents := yaml.NewDecoder(strings.NewReader(text))
	if err := documents.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty")
	} else if err != nil {
		return nil, err
	}
	if err := documents.Decode(&second); err == nil && second.Content[0].ShortTag() != "!!null" {
		return nil, fmt.Errorf("line %d: a file holds one scenario", second.Line)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return document.Content[0], nil
}

func parse(text string) (Scenario, error) {
	read := parseYAML
	if jsontext.Value(text).IsValid(lenient) {
		read = parseJSON
	}
	root, err := read(text)
	if err != nil {
		return Scenario{}, err
	}
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		if fold(root.Content[i].Value) != "version" {
			continue
		}
		if version := root.Content[i+1]; version.Value != fileVersion {
			return Scenario{}, fmt.Errorf("line %d: version %q; this release reads version %s", version.Line, version.Value, fileVersion)
		}
		root.Content = append(root.Content[:i], root.Content[i+2:]...)
		return decodeScenario(root)
	}
	return Scenario{}, fmt.Errorf(`line %d: not a scenario: want a mapping with "version: %s"`, root.Line, fileVersion)
}

// Marshal returns the file that [Parse] reads as the scenario. It fails if the
// scenario is not valid.
func Marshal(scenario Scenario) ([]byte, error) {
	scenario, err := scenario.checked()
	if err != nil {
		return nil, err
	}
	root := encodeNode(reflect.ValueOf(scenario))
	root.Content = append([]*yaml.Node{plain("version"), plain(fileVersion)}, root.Content...)
	return yaml.Marshal(root)
}

// checked puts a scenario written in Go through the checks of a file, and
// returns a copy that shares nothing with it.
func (s Scenario) checked() (Scenario, error) {
	s, err := decodeScenario(encodeNode(reflect.ValueOf(s)))
	if err != nil {
		return Scenario{}, fmt.Errorf("scenario: %w", err)
	}
	return s, nil
}

// fileName is the name in a file of a Go field or step: IgnoreEOF is ignore_eof.
func fileName(goName string) string {
	var name strings.Builder
	for i, r := range goName {
		if i > 0 && unicode.IsUpper(r) && unicode.IsLower(rune(goName[i-1])) {
			name.WriteByte('_')
		}
		name.WriteRune(unicode.ToLower(r))
	}
	return name.String()
}

// fold makes ignore_eof, ignoreEOF and Ignore-EOF one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// isEnum reports whether the strings of type t are constants of the protocol.
// Their letter case is ignored, unlike that of ids.
func isEnum(t reflect.Type) bool {
	return t == reflect.TypeFor[End]() ||
		t.PkgPath() == reflect.TypeFor[acp.ToolKind]().PkgPath() && !strings.HasSuffix(t.Name(), "ID")
}

func isJSON(t reflect.Type) bool {
	return t == reflect.TypeFor[JSON]() || t == reflect.TypeFor[Update]() || t == reflect.TypeFor[Reply]()
}
