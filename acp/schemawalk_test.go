package acp

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/internal/testing/schematest"
)

// A node is a JSON Schema, with every keyword that the protocol's uses.
// Decoding refuses any other, so a new annotation cannot go unnoticed.
type node struct {
	Ref        string           `json:"$ref"`
	Type       any              `json:"type"`
	Const      any              `json:"const"`
	Enum       []any            `json:"enum"`
	Properties map[string]*node `json:"properties"`
	Required   []string         `json:"required"`
	Items      *node            `json:"items"`
	Additional json.RawMessage  `json:"additionalProperties"`
	AllOf      []*node          `json:"allOf"`
	AnyOf      []*node          `json:"anyOf"`
	OneOf      []*node          `json:"oneOf"`
	Minimum    *float64         `json:"minimum"`
	Format     string           `json:"format"`

	Description string `json:"description"`
	OnError     bool   `json:"x-deserialize-default-on-error"`
	OnNull      bool   `json:"x-deserialize-default-on-null"`
	SkipItems   bool   `json:"x-deserialize-skip-invalid-items"`

	// These have no bearing on the Go types.
	Title, Default, Discriminator, Not, Maximum, MinLength, UnevaluatedProperties any

	Method string `json:"x-method"`
	Side   string `json:"x-side"`
	Hidden bool   `json:"x-docs-ignore"`
}

type definitions map[string]*node

func loadDefinitions(t *testing.T) (*schematest.Schema, definitions) {
	t.Helper()
	schema := schematest.Load(t)
	var root struct {
		node
		Dialect string      `json:"$schema"`
		Defs    definitions `json:"$defs"`
	}
	dec := json.NewDecoder(strings.NewReader(string(schema.Source())))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&root); err != nil {
		t.Fatalf("the schema has a keyword that is not classified: %v", err)
	}
	return schema, root.Defs
}

// shapes resolves references and combinators, and returns one plain node for
// each alternative but null.
func (d definitions) shapes(n *node) []*node {
	if n.Ref != "" {
		return d.shapes(d[strings.TrimPrefix(n.Ref, "#/$defs/")])
	}
	if n.Type == "null" {
		return nil
	}
	shapes := []*node{n}
	for _, part := range n.AllOf {
		shapes = product(shapes, d.shapes(part))
	}
	if choices := slices.Concat(n.AnyOf, n.OneOf); choices != nil {
		var alternatives []*node
		for _, choice := range choices {
			alternatives = append(alternatives, d.shapes(choice)...)
		}
		shapes = product(shapes, alternatives)
	}
	return shapes
}

func product(as, bs []*node) (out []*node) {
	for _, a := range as {
		for _, b := range bs {
			merged := *b
			merged.Properties = map[string]*node{}
			maps.Copy(merged.Properties, a.Properties)
			maps.Copy(merged.Properties, b.Properties)
			merged.Required = slices.Concat(a.Required, b.Required)
			if merged.Type == nil {
				merged.Type = a.Type
			}
			merged.AllOf, merged.AnyOf, merged.OneOf = nil, nil, nil
			out = append(out, &merged)
		}
	}
	return out
}

func (n *node) kind() string {
	if list, ok := n.Type.([]any); ok {
		return list[0].(string) // null comes second
	}
	kind, _ := n.Type.(string)
	return kind
}

// anyString fills every string that the schema leaves open.
const anyString = "anything"

// samples returns values that between them have every member, variant and
// constant of n.
func (d definitions) samples(n *node) (out []any) {
	for _, shape := range d.shapes(n) {
		out = append(out, d.samplesOfShape(shape)...)
	}
	return out
}

func (d definitions) samplesOfShape(n *node) (out []any) {
	if n.Const != nil {
		return []any{n.Const}
	}
	if n.Enum != nil {
		return n.Enum
	}
	switch n.kind() {
	case "string":
		return []any{anyString}
	case "integer":
		if n.Minimum == nil {
			return []any{-3.0}
		}
		return []any{3.0}
	case "number":
		return []any{1.5}
	case "boolean":
		return []any{true}
	case "array":
		return []any{d.samples(n.Items)}
	}
	if value := new(node); json.Unmarshal(n.Additional, value) == nil {
		for _, v := range d.samples(value) {
			out = append(out, map[string]any{"key": v})
		}
		return out
	}
	members, rounds := map[string][]any{}, 1
	for name, member := range n.Properties {
		members[name] = d.samples(member)
		rounds = max(rounds, len(members[name]))
	}
	for i := range rounds {
		object := map[string]any{}
		for name, values := range members {
			if len(values) > 0 {
				object[name] = values[i%len(values)]
			}
		}
		out = append(out, object)
	}
	return out
}
