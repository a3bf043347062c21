package acp

import "encoding/json"

// CompactionID identifies one compaction within a session.
type CompactionID string

// CompactionStatus is the progress of a compaction.
type CompactionStatus string

// The known statuses of a compaction.
const (
	CompactionInProgress CompactionStatus = "in_progress"
	CompactionCompleted  CompactionStatus = "completed"
	CompactionFailed     CompactionStatus = "failed"
	CompactionCancelled  CompactionStatus = "cancelled"
)

// CompactionUpdate announces or changes a compaction, in which the agent
// shrinks its context to a summary.
type CompactionUpdate struct {
	CompactionID CompactionID          `json:"compactionId"`
	Status       CompactionStatus      `json:"status"`
	Summary      Patch[[]ContentBlock] `json:"summary,omitzero"`
	Error        Patch[string]         `json:"error,omitzero"`
	// Meta is a patch too: nil leaves it, and the JSON text null clears it.
	Meta json.RawMessage `json:"_meta,omitzero" acp:"keepnull"`
}

// CompactionSummaryChunk adds a block to the summary of a compaction.
type CompactionSummaryChunk struct {
	CompactionID CompactionID    `json:"compactionId"`
	Content      ContentBlock    `json:"content" acp:"anytext"`
	Meta         json.RawMessage `json:"_meta,omitzero"`
}
