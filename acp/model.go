package acp

import "encoding/json"

// ModelID identifies a [ModelInfo]. It is not in stable v1.
type ModelID string

// SessionModelState is the models of a session and the one in use.
//
// It is not in stable v1, where the model is a config option of
// [CategoryModel], but some agents offer their models in no other way.
type SessionModelState struct {
	CurrentModelID  ModelID         `json:"currentModelId"`
	AvailableModels []ModelInfo     `json:"availableModels" acp:"lenient"`
	Meta            json.RawMessage `json:"_meta,omitzero"`
}

// ModelInfo describes a model. It is not in stable v1.
type ModelInfo struct {
	ModelID     ModelID         `json:"modelId"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitzero"`
	Meta        json.RawMessage `json:"_meta,omitzero"`
}

// SetSessionModelRequest switches a session to a model of its
// [SessionModelState]. It is not in stable v1.
type SetSessionModelRequest struct {
	SessionID SessionID       `json:"sessionId"`
	ModelID   ModelID         `json:"modelId"`
	Meta      json.RawMessage `json:"_meta,omitzero"`
}

// SetSessionModelResponse confirms a change of model. It is not in stable v1.
type SetSessionModelResponse struct {
	Meta json.RawMessage `json:"_meta,omitzero"`
}
