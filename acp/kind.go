package acp

// UpdateKind is the name of a type of [Update] on the wire.
type UpdateKind string

// The known kinds of update, each named for its type.
const (
	KindUserMessageChunk        UpdateKind = "user_message_chunk"
	KindAgentMessageChunk       UpdateKind = "agent_message_chunk"
	KindAgentThoughtChunk       UpdateKind = "agent_thought_chunk"
	KindToolCall                UpdateKind = "tool_call"
	KindToolCallUpdate          UpdateKind = "tool_call_update"
	KindPlan                    UpdateKind = "plan"
	KindPlanUpdate              UpdateKind = "plan_update"
	KindPlanRemoved             UpdateKind = "plan_removed"
	KindAvailableCommandsUpdate UpdateKind = "available_commands_update"
	KindCurrentModeUpdate       UpdateKind = "current_mode_update"
	KindConfigOptionUpdate      UpdateKind = "config_option_update"
	KindSessionInfoUpdate       UpdateKind = "session_info_update"
	KindUsageUpdate             UpdateKind = "usage_update"
	KindNotice                  UpdateKind = "notice"
	KindCompactionUpdate        UpdateKind = "compaction_update"
	KindCompactionSummaryChunk  UpdateKind = "compaction_summary_chunk"
	KindSubagentUpdate          UpdateKind = "subagent_update"
	KindSessionMessage          UpdateKind = "session_message"
	KindSessionMessageChunk     UpdateKind = "session_message_chunk"
)

// UpdateKind returns [KindUserMessageChunk].
func (*UserMessageChunk) UpdateKind() UpdateKind { return KindUserMessageChunk }

// UpdateKind returns [KindAgentMessageChunk].
func (*AgentMessageChunk) UpdateKind() UpdateKind { return KindAgentMessageChunk }

// UpdateKind returns [KindAgentThoughtChunk].
func (*AgentThoughtChunk) UpdateKind() UpdateKind { return KindAgentThoughtChunk }

// UpdateKind returns [KindToolCall].
func (*ToolCall) UpdateKind() UpdateKind { return KindToolCall }

// UpdateKind returns [KindToolCallUpdate].
func (*ToolCallUpdate) UpdateKind() UpdateKind { return KindToolCallUpdate }

// UpdateKind returns [KindPlan].
func (*Plan) UpdateKind() UpdateKind { return KindPlan }

// UpdateKind returns [KindPlanUpdate].
func (*PlanUpdate) UpdateKind() UpdateKind { return KindPlanUpdate }

// UpdateKind returns [KindPlanRemoved].
func (*PlanRemoved) UpdateKind() UpdateKind { return KindPlanRemoved }

// UpdateKind returns [KindAvailableCommandsUpdate].
func (*AvailableCommandsUpdate) UpdateKind() UpdateKind { return KindAvailableCommandsUpdate }

// UpdateKind returns [KindCurrentModeUpdate].
func (*CurrentModeUpdate) UpdateKind() UpdateKind { return KindCurrentModeUpdate }

// UpdateKind returns [KindConfigOptionUpdate].
func (*ConfigOptionUpdate) UpdateKind() UpdateKind { return KindConfigOptionUpdate }

// UpdateKind returns [KindSessionInfoUpdate].
func (*SessionInfoUpdate) UpdateKind() UpdateKind { return KindSessionInfoUpdate }

// UpdateKind returns [KindUsageUpdate].
func (*UsageUpdate) UpdateKind() UpdateKind { return KindUsageUpdate }

// UpdateKind returns [KindNotice].
func (*Notice) UpdateKind() UpdateKind { return KindNotice }

// UpdateKind returns [KindCompactionUpdate].
func (*CompactionUpdate) UpdateKind() UpdateKind { return KindCompactionUpdate }

// UpdateKind returns [KindCompactionSummaryChunk].
func (*CompactionSummaryChunk) UpdateKind() UpdateKind { return KindCompactionSummaryChunk }

// UpdateKind returns [KindSubagentUpdate].
func (*SubagentUpdate) UpdateKind() UpdateKind { return KindSubagentUpdate }

// UpdateKind returns [KindSessionMessage].
func (*SessionMessage) UpdateKind() UpdateKind { return KindSessionMessage }

// UpdateKind returns [KindSessionMessageChunk].
func (*SessionMessageChunk) UpdateKind() UpdateKind { return KindSessionMessageChunk }

// UpdateKind returns u.Kind.
func (u *UnknownUpdate) UpdateKind() UpdateKind { return u.Kind }

func (*UserMessageChunk) isUpdate()        {}
func (*AgentMessageChunk) isUpdate()       {}
func (*AgentThoughtChunk) isUpdate()       {}
func (*ToolCall) isUpdate()                {}
func (*ToolCallUpdate) isUpdate()          {}
func (*Plan) isUpdate()                    {}
func (*PlanUpdate) isUpdate()              {}
func (*PlanRemoved) isUpdate()             {}
func (*AvailableCommandsUpdate) isUpdate() {}
func (*CurrentModeUpdate) isUpdate()       {}
func (*ConfigOptionUpdate) isUpdate()      {}
func (*SessionInfoUpdate) isUpdate()       {}
func (*UsageUpdate) isUpdate()             {}
func (*Notice) isUpdate()                  {}
func (*CompactionUpdate) isUpdate()        {}
func (*CompactionSummaryChunk) isUpdate()  {}
func (*SubagentUpdate) isUpdate()          {}
func (*SessionMessage) isUpdate()          {}
func (*SessionMessageChunk) isUpdate()     {}
func (*UnknownUpdate) isUpdate()           {}
