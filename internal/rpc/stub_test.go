package rpc

import (
	"encoding/json"
	"testing"

	"github.com/sourcegraph/jsonrpc2"
)

// A libraryMessage stands for jsonrpc2's, in this version or another.
type libraryMessage struct{ response *jsonrpc2.Response }

func (m *libraryMessage) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &m.response) }
func (m *libraryMessage) MarshalJSON() ([]byte, error)    { return json.Marshal(m.response) }

func TestStubHasTheRightIDWhetherOrNotTheLibrarySharesItsResponse(t *testing.T) {
	for _, shares := range []bool{true, false} {
		var s stub
		for _, id := range []uint64{1, 1, 2, 9, 3} {
			var m libraryMessage
			if err := s.show(id, &m); err != nil || m.response.ID.Num != id {
				t.Fatalf("shares=%v: shown %v with error %v, want id %d", shares, m.response, err, id)
			}
			if !shares {
				m.response = new(*m.response)
			}
			s.received(m.response)
		}
		if s.broken == shares {
			t.Errorf("shares=%v: broken is %v", shares, s.broken)
		}
	}
}
