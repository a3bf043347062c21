package acp

import "encoding/json"

// Plan replaces the session's whole list of tasks.
type Plan struct {
	Entries []PlanEntry     `json:"entries" acp:"lenient"`
	Meta    json.RawMessage `json:"_meta,omitzero"`
}

// PlanEntry is one task.
type PlanEntry struct {
	Content  string            `json:"content"`
	Priority PlanEntryPriority `json:"priority"`
	Status   PlanEntryStatus   `json:"status"`
	Meta     json.RawMessage   `json:"_meta,omitzero"`
}

// PlanEntryPriority is how much a task matters.
type PlanEntryPriority string

// The known priorities.
const (
	PriorityHigh   PlanEntryPriority = "high"
	PriorityMedium PlanEntryPriority = "medium"
	PriorityLow    PlanEntryPriority = "low"
)

// PlanEntryStatus is the progress of a task.
type PlanEntryStatus string

// The known statuses of a task.
const (
	PlanPending    PlanEntryStatus = "pending"
	PlanInProgress PlanEntryStatus = "in_progress"
	PlanCompleted  PlanEntryStatus = "completed"
)

// PlanID identifies one of a session's plans.
type PlanID string

// PlanType is the form that a plan takes.
type PlanType string

// The known forms of plan.
const (
	PlanItems    PlanType = "items"
	PlanMarkdown PlanType = "markdown"
)

// PlanUpdate creates or replaces the plan that has its id.
type PlanUpdate struct {
	Plan PlanUpdateContent `json:"plan"`
	Meta json.RawMessage   `json:"_meta,omitzero"`
}

// PlanUpdateContent is a plan with an id.
type PlanUpdateContent struct {
	Type   PlanType `json:"type" acp:"tag"`
	PlanID PlanID   `json:"planId"`
	// Entries is for PlanItems.
	Entries []PlanEntry `json:"entries" acp:"for=items,lenient"`
	// Content is the text of a PlanMarkdown, and Path its file if it has one.
	Content string          `json:"content" acp:"for=markdown"`
	Path    string          `json:"path,omitzero" acp:"for=markdown"`
	Meta    json.RawMessage `json:"_meta,omitzero"`
	// Extra holds the members that no other field does, such as those of an
	// unknown variant.
	Extra map[string]json.RawMessage `json:"-" acp:"extra"`
}

// PlanRemoved withdraws a plan.
type PlanRemoved struct {
	PlanID PlanID          `json:"planId"`
	Meta   json.RawMessage `json:"_meta,omitzero"`
}
