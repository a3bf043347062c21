package acp

import "encoding/json"

// ElicitationID identifies an elicitation in [ElicitURL] mode.
type ElicitationID string

// ElicitationMode is how the user is to answer.
type ElicitationMode string

// The known modes of elicitation.
const (
	ElicitForm ElicitationMode = "form"
	ElicitURL  ElicitationMode = "url"
)

// CreateElicitationRequest asks the user a question. It belongs either to
// a session, and perhaps a tool call in it, or to a request of the client's.
type CreateElicitationRequest struct {
	Mode       ElicitationMode `json:"mode" acp:"tag"`
	Message    string          `json:"message"`
	SessionID  SessionID       `json:"sessionId,omitzero" acp:"strict,either"`
	ToolCallID ToolCallID      `json:"toolCallId,omitzero"`
	RequestID  json.RawMessage `json:"requestId,omitzero" acp:"strict,keepnull,either"`
	// RequestedSchema is the form, for ElicitForm.
	RequestedSchema *ElicitationSchema `json:"requestedSchema" acp:"for=form"`
	// ElicitationID and URL are for ElicitURL.
	ElicitationID ElicitationID   `json:"elicitationId" acp:"for=url"`
	URL           string          `json:"url" acp:"for=url"`
	Meta          json.RawMessage `json:"_meta,omitzero"`
	// Extra holds the members that no other field does, such as those of an
	// unknown variant.
	Extra map[string]json.RawMessage `json:"-" acp:"extra"`
}

// ElicitationAction is what the user did with a question.
type ElicitationAction string

// The known actions.
const (
	ElicitAccept  ElicitationAction = "accept"
	ElicitDecline ElicitationAction = "decline"
	ElicitCancel  ElicitationAction = "cancel"
)

// CreateElicitationResponse is the user's answer.
type CreateElicitationResponse struct {
	Action ElicitationAction `json:"action" acp:"tag"`
	// Content is the filled-in form, for ElicitAccept. Each value is a
	// string, a number, a bool or a list of strings.
	Content map[string]any  `json:"content,omitzero" acp:"for=accept,strict"`
	Meta    json.RawMessage `json:"_meta,omitzero"`
	// Extra holds the members that no other field does, such as those of an
	// unknown variant.
	Extra map[string]json.RawMessage `json:"-" acp:"extra"`
}

// CompleteElicitationNotification says that the user is done at the URL.
type CompleteElicitationNotification struct {
	ElicitationID ElicitationID   `json:"elicitationId"`
	Meta          json.RawMessage `json:"_meta,omitzero"`
}

// ElicitationSchema describes a form, as the JSON Schema of a flat object.
type ElicitationSchema struct {
	Type        string                               `json:"type,omitzero"` // "object", also when empty
	Title       string                               `json:"title,omitzero"`
	Description string                               `json:"description,omitzero"`
	Properties  map[string]ElicitationPropertySchema `json:"properties,omitzero" acp:"strict"`
	Required    []string                             `json:"required,omitzero" acp:"strict"`
	Meta        json.RawMessage                      `json:"_meta,omitzero"`
}

// PropertyType is the type of one field of a form.
type PropertyType string

// The known types of field.
const (
	PropertyString  PropertyType = "string"
	PropertyNumber  PropertyType = "number"
	PropertyInteger PropertyType = "integer"
	PropertyBoolean PropertyType = "boolean"
	PropertyArray   PropertyType = "array" // any number of the listed choices
)

// StringFormat is the form that a string must have.
type StringFormat string

// The known formats.
const (
	FormatEmail    StringFormat = "email"
	FormatURI      StringFormat = "uri"
	FormatDate     StringFormat = "date"
	FormatDateTime StringFormat = "date-time"
)

// ElicitationPropertySchema describes one field of a form.
type ElicitationPropertySchema struct {
	Type        PropertyType    `json:"type" acp:"tag"`
	Title       string          `json:"title,omitzero"`
	Description string          `json:"description,omitzero"`
	Default     json.RawMessage `json:"default,omitzero"` // as sent, not checked against Type

	// For PropertyString. Enum or OneOf makes it a choice of one.
	MinLength *int64       `json:"minLength,omitzero" acp:"for=string,strict"`
	MaxLength *int64       `json:"maxLength,omitzero" acp:"for=string,strict"`
	Pattern   string       `json:"pattern,omitzero" acp:"for=string,strict"`
	Format    StringFormat `json:"format,omitzero" acp:"for=string,strict"`
	Enum      []string     `json:"enum,omitzero" acp:"for=string,strict"`
	OneOf     []EnumOption `json:"oneOf,omitzero" acp:"for=string,strict"`

	// For PropertyNumber and PropertyInteger. Both bounds are inclusive.
	Minimum *float64 `json:"minimum,omitzero" acp:"for=number|integer,strict"`
	Maximum *float64 `json:"maximum,omitzero" acp:"for=number|integer,strict"`

	// For PropertyArray.
	MinItems *int64            `json:"minItems,omitzero" acp:"for=array,strict"`
	MaxItems *int64            `json:"maxItems,omitzero" acp:"for=array,strict"`
	Items    *MultiSelectItems `json:"items" acp:"for=array"`

	Meta json.RawMessage `json:"_meta,omitzero"`
	// Extra holds the members that no other field does, such as those of an
	// unknown variant.
	Extra map[string]json.RawMessage `json:"-" acp:"extra"`
}

// MultiSelectItems is the choices of a [PropertyArray]: bare values in Enum
// when Type is [PropertyString], or titled ones in AnyOf when Type is empty.
type MultiSelectItems struct {
	Type  PropertyType    `json:"type,omitzero" acp:"tag"`
	Enum  []string        `json:"enum" acp:"for=string"`
	AnyOf []EnumOption    `json:"anyOf" acp:"for="`
	Meta  json.RawMessage `json:"_meta,omitzero"`
	// Extra holds the members that no other field does, such as those of an
	// unknown variant.
	Extra map[string]json.RawMessage `json:"-" acp:"extra"`
}

// EnumOption is a value to choose, with a title to show for it.
type EnumOption struct {
	Const       string          `json:"const"`
	Title       string          `json:"title"`
	Description string          `json:"description,omitzero"`
	Meta        json.RawMessage `json:"_meta,omitzero"`
}
