package stubagent

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// A jsonReader reads JSON into YAML nodes. The YAML parser cannot do it: it
// refuses surrogate pairs, "\/", long names and other valid JSON.
type jsonReader struct {
	text   string
	tokens *jsontext.Decoder
	offset int // the end of the last token
	line   int // the line that offset is on
}

func parseJSON(text string) (*yaml.Node, error) {
	r := jsonReader{text: text, tokens: jsontext.NewDecoder(strings.NewReader(text), lenient), line: 1}
	return r.node()
}

func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.tokens.ReadToken()
	if err != nil {
		return nil, err
	}
	end := int(r.tokens.InputOffset())
	r.line += strings.Count(r.text[r.offset:end], "\n")
	r.offset = end
	switch token.Kind() {
	case '{':
		return r.fill(&yaml.Node{Kind: yaml.MappingNode, Line: r.line}, '}')
	case '[':
		return r.fill(&yaml.Node{Kind: yaml.SequenceNode, Line: r.line}, ']')
	}
	node := plain(token.String())
	switch {
	case token.Kind() == '"':
		node = quoted("!!str", node.Value)
	case token.Kind() == '0' && node.ShortTag() != "!!int":
		node.Tag = "!!float" // even if it is too large for a float64
	}
	node.Line = r.line
	return node, nil
}

// fill reads the content of an object or an array, and its closing token.
func (r *jsonReader) fill(node *yaml.Node, closing jsontext.Kind) (*yaml.Node, error) {
	for r.tokens.PeekKind() != closing {
		child, err := r.node()
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err := r.tokens.ReadToken()
	return node, err
}
