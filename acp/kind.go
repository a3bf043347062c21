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
