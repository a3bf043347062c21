package acp

import (
	"encoding/json"
	"reflect"
)

// After a change to a type or a union, run go generate.
//go:generate go test -run TestGeneratedFilesAreCurrent -write

// A union lists the variants of a sealed interface.
type union struct {
	// key names the member that holds the tag. If key is empty, each variant
	// is recognized by a member that only it has, and its tag is that name.
	key      string
	variants map[string]reflect.Type
	// unknown makes the variant for any other tag.
	unknown func(tag string, raw json.RawMessage) any
}

var updateUnion = &union{
	key: "sessionUpdate",
	variants: map[string]reflect.Type{
		string(KindUserMessageChunk):        reflect.TypeFor[UserMessageChunk](),
		string(KindAgentMessageChunk):       reflect.TypeFor[AgentMessageChunk](),
		string(KindAgentThoughtChunk):       reflect.TypeFor[AgentThoughtChunk](),
		string(KindToolCall):                reflect.TypeFor[ToolCall](),
		string(KindToolCallUpdate):          reflect.TypeFor[ToolCallUpdate](),
		string(KindPlan):                    reflect.TypeFor[Plan](),
		string(KindPlanUpdate):              reflect.TypeFor[PlanUpdate](),
		string(KindPlanRemoved):             reflect.TypeFor[PlanRemoved](),
		string(KindAvailableCommandsUpdate): reflect.TypeFor[AvailableCommandsUpdate](),
		string(KindCurrentModeUpdate):       reflect.TypeFor[CurrentModeUpdate](),
		string(KindConfigOptionUpdate):      reflect.TypeFor[ConfigOptionUpdate](),
		string(KindSessionInfoUpdate):       reflect.TypeFor[SessionInfoUpdate](),
		string(KindUsageUpdate):             reflect.TypeFor[UsageUpdate](),
		string(KindNotice):                  reflect.TypeFor[Notice](),
		string(KindCompactionUpdate):        reflect.TypeFor[CompactionUpdate](),
		string(KindCompactionSummaryChunk):  reflect.TypeFor[CompactionSummaryChunk](),
		string(KindSubagentUpdate):          reflect.TypeFor[SubagentUpdate](),
		string(KindSessionMessage):          reflect.TypeFor[SessionMessage](),
		string(KindSessionMessageChunk):     reflect.TypeFor[SessionMessageChunk](),
	},
	unknown: func(tag string, raw json.RawMessage) any { return &UnknownUpdate{Kind: UpdateKind(tag), Raw: raw} },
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

// unionOf returns the union that the struct type t is a variant of, and the
// tag that t writes. It returns nil for other types, and for the known variants
// of a union with no key, which are plain structs.
func unionOf(t reflect.Type) (u *union, tag string) {
	for _, u := range unions {
		if t == u.variants[""] || t == reflect.TypeOf(u.unknown("", nil)).Elem() {
			return u, ""
		}
		for tag, variant := range u.variants {
			if variant == t && u.key != "" {
				return u, tag
			}
		}
	}
	return nil, ""
}
