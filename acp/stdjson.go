package acp

// These types need more than struct tags can tell encoding/json: they have a
// tag to write, a union to read or a list that must not be null.

// MarshalJSON calls [Marshal].
func (v AgentMessageChunk) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *AgentMessageChunk) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v AgentThoughtChunk) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *AgentThoughtChunk) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v AudioContent) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *AudioContent) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v AuthMethod) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *AuthMethod) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v AvailableCommandsUpdate) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *AvailableCommandsUpdate) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v CompactionSummaryChunk) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *CompactionSummaryChunk) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v CompactionUpdate) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *CompactionUpdate) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v ConfigOptionUpdate) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *ConfigOptionUpdate) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v Content) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *Content) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v CreateElicitationRequest) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *CreateElicitationRequest) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v CreateElicitationResponse) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *CreateElicitationResponse) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v CurrentModeUpdate) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *CurrentModeUpdate) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v Diff) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *Diff) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v ElicitationPropertySchema) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *ElicitationPropertySchema) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v EmbeddedResource) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *EmbeddedResource) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v ImageContent) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *ImageContent) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v ListSessionsResponse) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *ListSessionsResponse) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v LoadSessionRequest) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *LoadSessionRequest) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v MCPServerHTTP) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *MCPServerHTTP) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v MCPServerSSE) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *MCPServerSSE) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v MCPServerStdio) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *MCPServerStdio) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v MultiSelectItems) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *MultiSelectItems) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v NewSessionRequest) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *NewSessionRequest) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v Notice) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *Notice) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v Plan) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *Plan) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v PlanRemoved) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *PlanRemoved) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v PlanUpdate) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *PlanUpdate) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v PlanUpdateContent) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *PlanUpdateContent) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v PromptRequest) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *PromptRequest) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v RequestPermissionOutcome) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *RequestPermissionOutcome) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v RequestPermissionRequest) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *RequestPermissionRequest) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v ResourceLink) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *ResourceLink) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v ResumeSessionRequest) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *ResumeSessionRequest) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SessionConfigOption) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SessionConfigOption) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SessionConfigSelectGroup) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SessionConfigSelectGroup) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SessionConfigSelectOptions) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SessionConfigSelectOptions) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SessionInfoUpdate) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SessionInfoUpdate) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SessionMessage) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SessionMessage) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SessionMessageChunk) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SessionMessageChunk) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SessionModeState) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SessionModeState) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SessionModelState) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SessionModelState) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SessionNotification) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SessionNotification) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SessionReference) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SessionReference) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SetSessionConfigOptionRequest) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SetSessionConfigOptionRequest) UnmarshalJSON(data []byte) error {
	return unmarshalJSON(data, v)
}

// MarshalJSON calls [Marshal].
func (v SetSessionConfigOptionResponse) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SetSessionConfigOptionResponse) UnmarshalJSON(data []byte) error {
	return unmarshalJSON(data, v)
}

// MarshalJSON calls [Marshal].
func (v StateUpdate) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *StateUpdate) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SubagentUpdate) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SubagentUpdate) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v SystemPrompt) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *SystemPrompt) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v Terminal) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *Terminal) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v TextContent) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *TextContent) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v ToolCall) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *ToolCall) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v ToolCallUpdate) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *ToolCallUpdate) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v UnknownContent) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *UnknownContent) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v UnknownMCPServer) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *UnknownMCPServer) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v UnknownResourceContents) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *UnknownResourceContents) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v UnknownToolCallContent) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *UnknownToolCallContent) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v UnknownUpdate) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *UnknownUpdate) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v UsageUpdate) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *UsageUpdate) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }

// MarshalJSON calls [Marshal].
func (v UserMessageChunk) MarshalJSON() ([]byte, error) { return Marshal(&v) }

// UnmarshalJSON calls [Unmarshal], except on null.
func (v *UserMessageChunk) UnmarshalJSON(data []byte) error { return unmarshalJSON(data, v) }
