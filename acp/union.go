package acp

import (
	"encoding/json"
	"reflect"
)

// A union lists the variants of a sealed interface.
type union struct {
	// key is the member that holds the tag. With none, a variant's tag is
	// the name of a member that only it has.
	key      string
	variants map[string]reflect.Type
	// unknown makes the variant for any other tag.
	unknown func(tag string, raw json.RawMessage) any
}

var updateUnion = &union{
	key: "sessionUpdate",
	variants: byKind(
		&UserMessageChunk{}, &AgentMessageChunk{}, &AgentThoughtChunk{}, &ToolCall{}, &ToolCallUpdate{},
		&Plan{}, &PlanUpdate{}, &PlanRemoved{}, &AvailableCommandsUpdate{}, &CurrentModeUpdate{},
		&ConfigOptionUpdate{}, &SessionInfoUpdate{}, &UsageUpdate{}, &Notice{}, &CompactionUpdate{},
		&CompactionSummaryChunk{}, &SubagentUpdate{}, &SessionMessage{}, &SessionMessageChunk{},
	),
	unknown: func(tag string, raw json.RawMessage) any { return &UnknownUpdate{Kind: UpdateKind(tag), Raw: raw} },
}

func byKind(updates ...Update) map[string]reflect.Type {
	types := make(map[string]reflect.Type, len(updates))
	for _, u := range updates {
		types[string(u.UpdateKind())] = reflect.TypeOf(u).Elem()
	}
	return types
}

var unions = map[reflect.Type]*union{
	reflect.TypeFor[Update](): updateUnion,
	reflect.TypeFor[ContentBlock](): {
		key: "type",
		variants: map[string]reflect.Type{
			"text":          reflect.TypeFor[TextContent](),
			"image":         reflect.TypeFor[ImageContent](),
			"audio":         reflect.TypeFor[AudioContent](),
			"resource_link": reflect.TypeFor[ResourceLink](),
			"resource":      reflect.TypeFor[EmbeddedResource](),
		},
		unknown: func(tag string, raw json.RawMessage) any { return &UnknownContent{Type: tag, Raw: raw} },
	},
	reflect.TypeFor[ToolCallContent](): {
		key: "type",
		variants: map[string]reflect.Type{
			"content":  reflect.TypeFor[Content](),
			"diff":     reflect.TypeFor[Diff](),
			"terminal": reflect.TypeFor[Terminal](),
			"session":  reflect.TypeFor[SessionReference](),
		},
		unknown: func(tag string, raw json.RawMessage) any { return &UnknownToolCallContent{Type: tag, Raw: raw} },
	},
	reflect.TypeFor[MCPServer](): {
		key: "type",
		variants: map[string]reflect.Type{
			"":      reflect.TypeFor[MCPServerStdio](),
			"stdio": reflect.TypeFor[MCPServerStdio](), // as MCP's own config files spell it
			"http":  reflect.TypeFor[MCPServerHTTP](),
			"sse":   reflect.TypeFor[MCPServerSSE](),
		},
		unknown: func(tag string, raw json.RawMessage) any { return &UnknownMCPServer{Type: tag, Raw: raw} },
	},
	reflect.TypeFor[ResourceContents](): {
		variants: map[string]reflect.Type{
			"text": reflect.TypeFor[TextResourceContents](),
			"blob": reflect.TypeFor[BlobResourceContents](),
		},
		unknown: func(_ string, raw json.RawMessage) any { return &UnknownResourceContents{Raw: raw} },
	},
}

// unionOf returns the union that has the struct type t as a variant, or nil,
// and the tag that t writes.
func unionOf(t reflect.Type) (u *union, tag string) {
	for iface, u := range unions {
		if !reflect.PointerTo(t).Implements(iface) {
			continue
		}
		if u.key != "" && u.variants[""] != t {
			for tag, variant := range u.variants {
				if variant == t {
					return u, tag
				}
			}
		}
		return u, ""
	}
	return nil, ""
}
