package acp

import "encoding/json"

// ContentBlock is one piece of a prompt or a message. It is one of
// [*TextContent], [*ImageContent], [*AudioContent], [*ResourceLink],
// [*EmbeddedResource] and [*UnknownContent].
type ContentBlock interface{ isContentBlock() }

// TextOf returns the text of a [*TextContent], and "" for any other block.
func TextOf(block ContentBlock) string {
	if t, ok := block.(*TextContent); ok && t != nil {
		return t.Text
	}
	return ""
}

// TextContent is text, usually Markdown.
type TextContent struct {
	Text        string          `json:"text"`
	Annotations *Annotations    `json:"annotations,omitzero"`
	Meta        json.RawMessage `json:"_meta,omitzero"`
}

// ImageContent is an inline picture.
type ImageContent struct {
	Data        string          `json:"data"` // base64
	MIMEType    string          `json:"mimeType"`
	URI         string          `json:"uri,omitzero"`
	Annotations *Annotations    `json:"annotations,omitzero"`
	Meta        json.RawMessage `json:"_meta,omitzero"`
}

// AudioContent is inline sound.
type AudioContent struct {
	Data        string          `json:"data"` // base64
	MIMEType    string          `json:"mimeType"`
	Annotations *Annotations    `json:"annotations,omitzero"`
	Meta        json.RawMessage `json:"_meta,omitzero"`
}

// ResourceLink points to something that the reader can fetch, such as a file.
type ResourceLink struct {
	URI         string          `json:"uri"`
	Name        string          `json:"name"`
	Title       string          `json:"title,omitzero"`
	Description string          `json:"description,omitzero"`
	MIMEType    string          `json:"mimeType,omitzero"`
	Size        *int64          `json:"size,omitzero" acp:"signed"` // in bytes
	Annotations *Annotations    `json:"annotations,omitzero"`
	Meta        json.RawMessage `json:"_meta,omitzero"`
}

// EmbeddedResource carries the contents of a resource with it.
type EmbeddedResource struct {
	Resource    ResourceContents `json:"resource"`
	Annotations *Annotations     `json:"annotations,omitzero"`
	Meta        json.RawMessage  `json:"_meta,omitzero"`
}

// UnknownContent is a block of a type that this package does not know.
type UnknownContent struct {
	Type string
	Raw  json.RawMessage // the whole object, which is what gets marshalled
}

func (*TextContent) isContentBlock()      {}
func (*ImageContent) isContentBlock()     {}
func (*AudioContent) isContentBlock()     {}
func (*ResourceLink) isContentBlock()     {}
func (*EmbeddedResource) isContentBlock() {}
func (*UnknownContent) isContentBlock()   {}

// ResourceContents is what an [EmbeddedResource] carries. It is one of
// [*TextResourceContents], [*BlobResourceContents] and
// [*UnknownResourceContents].
type ResourceContents interface{ isResourceContents() }

// TextResourceContents is a resource that is text.
type TextResourceContents struct {
	URI      string          `json:"uri"`
	MIMEType string          `json:"mimeType,omitzero"`
	Text     string          `json:"text"`
	Meta     json.RawMessage `json:"_meta,omitzero"`
}

// BlobResourceContents is a resource that is not text.
type BlobResourceContents struct {
	URI      string          `json:"uri"`
	MIMEType string          `json:"mimeType,omitzero"`
	Blob     string          `json:"blob"` // base64
	Meta     json.RawMessage `json:"_meta,omitzero"`
}

// UnknownResourceContents is a resource with neither text nor a blob.
type UnknownResourceContents struct {
	Raw json.RawMessage // the whole object, which is what gets marshalled
}

func (*TextResourceContents) isResourceContents()    {}
func (*BlobResourceContents) isResourceContents()    {}
func (*UnknownResourceContents) isResourceContents() {}

// Annotations are hints on how to use or show a block.
type Annotations struct {
	Audience     []Role          `json:"audience,omitzero"`
	LastModified string          `json:"lastModified,omitzero"`
	Priority     *float64        `json:"priority,omitzero"`
	Meta         json.RawMessage `json:"_meta,omitzero"`
}

// Role is a party to a conversation.
type Role string

// The known roles.
const (
	RoleAssistant Role = "assistant"
	RoleUser      Role = "user"
)
