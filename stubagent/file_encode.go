package stubagent

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// jsonTag marks JSON given as text, which keeps its numbers and escapes exact.
const jsonTag = "!json"

func isDuration(t reflect.Type) bool {
	return t == reflect.TypeFor[time.Duration]() || t == reflect.TypeFor[Sleep]()
}

func plain(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

func quoted(tag, value string) *yaml.Node {
	if !utf8.ValidString(value) && tag != jsonTag {
		tag, value = "!!binary", base64.StdEncoding.EncodeToString([]byte(value))
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: value, Style: yaml.DoubleQuotedStyle}
}

// encodeNode writes any part of a scenario, leaving out zero fields.
func encodeNode(v reflect.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	switch t := v.Type(); {
	case isJSON(t) && v.Len() == 0:
		return plain("null")
	case isJSON(t):
		return quoted(jsonTag, v.String())
	case isDuration(t):
		return plain(time.Duration(v.Int()).String())
	}
	switch v.Kind() {
	case reflect.String:
		return quoted("!!str", v.String())
	case reflect.Interface:
		step := reflect.Indirect(v.Elem())
		if !step.IsValid() {
			return plain("null")
		}
		node.Content = []*yaml.Node{plain(fileName(step.Type().Name())), encodeNode(step)}
	case reflect.Slice:
		node.Kind = yaml.SequenceNode
		for _, element := range v.Seq2() {
			node.Content = append(node.Content, encodeNode(element))
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			node.Content = append(node.Content, encodeNode(key), encodeNode(v.MapIndex(key)))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !value.IsZero() {
				node.Content = append(node.Content, plain(fileName(field.Name)), encodeNode(value))
			}
		}
	default:
		return plain(fmt.Sprint(v.Interface()))
	}
	return node
}
