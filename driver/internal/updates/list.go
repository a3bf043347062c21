package updates

import (
	"encoding/json"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// maxBlocks bounds the chunks that one update can become.
const maxBlocks = 64

// SplitList takes a chunk that could not be decoded because its content is a list
// with more than text in it. It returns a chunk for each block that can be read,
// and reports whether that is all of them. The first chunk has the _meta.
func SplitList(u *acp.UnknownUpdate) (chunks []acp.Update, whole bool) {
	if u.Kind != acp.KindAgentMessageChunk && u.Kind != acp.KindAgentThoughtChunk && u.Kind != acp.KindUserMessageChunk {
		return nil, false
	}
	var shared struct {
		MessageID acp.MessageID   `json:"messageId"`
		Meta      json.RawMessage `json:"_meta"`
	}
	s := jsonscan.New(u.Raw)
	list, ok := s.Member("content")
	if !ok || !list.Array() || acp.Unmarshal(u.Raw, &shared) != nil {
		return nil, false
	}
	blocks := 0
	for ; list.Item(); blocks++ {
		if blocks == maxBlocks {
			return chunks, false
		}
		var c acp.AgentMessageChunk
		if acp.Unmarshal([]byte(`{"content":`+string(list.Raw())+`}`), &c) != nil {
			continue
		}
		c.MessageID, c.Meta, shared.Meta = shared.MessageID, shared.Meta, nil
		switch u.Kind {
		case acp.KindAgentThoughtChunk:
			chunks = append(chunks, (*acp.AgentThoughtChunk)(&c))
		case acp.KindUserMessageChunk:
			chunks = append(chunks, (*acp.UserMessageChunk)(&c))
		default:
			chunks = append(chunks, &c)
		}
	}
	return chunks, blocks > 0 && len(chunks) == blocks
}
