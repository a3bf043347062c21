package schematest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// EnvNodeModules names the variable that leads to the schema.
const EnvNodeModules = "ACPDRIVE_NODE_MODULES"

const schemaURL = "urn:acp:schema"

// Schema is the stable schema of v1. It is safe for concurrent use.
type Schema struct {
	v2 func() (*Schema, error) // nil in that schema itself

	source  []byte
	methods map[string]Method

	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

// Method is what the schema says about one method.
type Method struct {
	Params string    // the name of a definition
	Result string    // likewise; empty for a notification
	Dir    Direction // the way that calls go; empty for both
}

var loaded sync.Map // folder to func() (*Schema, error)

// Load returns the schema, or skips the test if [EnvNodeModules] is unset.
func Load(t testing.TB) *Schema {
	t.Helper()
	dir := os.Getenv(EnvNodeModules)
	if dir == "" {
		t.Skipf("%s is unset; it must name a node_modules folder with @agentclientprotocol/sdk", EnvNodeModules)
	}
	dir = filepath.Join(dir, "@agentclientprotocol", "sdk", "schema")
	once, _ := loaded.LoadOrStore(dir, sync.OnceValues(func() (*Schema, error) {
		s, err := read(filepath.Join(dir, "v1", "schema.json"))
		if err == nil {
			s.v2 = sync.OnceValues(func() (*Schema, error) { return read(filepath.Join(dir, "v2", "schema.json")) })
		}
		return s, err
	}))
	s, err := once.(func() (*Schema, error))()
	if err != nil {
		t.Fatalf("load the ACP schema: %v", err)
	}
	return s
}

func read(path string) (*Schema, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var index struct {
		Defs map[string]struct {
			Method string `json:"x-method"`
			Side   string `json:"x-side"`
		} `json:"$defs"`
	}
	if err := json.Unmarshal(source, &index); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s := &Schema{source: source, methods: map[string]Method{}, compiler: jsonschema.NewCompiler()}
	for name, def := range index.Defs {
		if def.Method == "" {
			continue
		}
		m := s.methods[def.Method]
		if strings.HasSuffix(name, "Response") {
			m.Result = name
		} else {
			m.Params = name
		}
		m.Dir = map[string]Direction{"agent": ToAgent, "client": FromAgent}[def.Side]
		s.methods[def.Method] = m
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return nil, err
	}
	return s, s.compiler.AddResource(schemaURL, doc)
}

// Source returns the schema's JSON, which the caller must not modify.
func (s *Schema) Source() []byte { return s.source }

// Methods returns the schema's methods by name. The caller must not modify
// the map.
func (s *Schema) Methods() map[string]Method { return s.methods }

// Validate checks data against one definition, such as "PromptRequest".
func (s *Schema) Validate(definition string, data []byte) error {
	s.mu.Lock()
	compiled, err := s.compiler.Compile(schemaURL + "#/$defs/" + definition)
	s.mu.Unlock()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return compiled.Validate(value)
}
