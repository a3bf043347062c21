package acp_test

import (
	"math"
	"runtime"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
)

func TestDecodeStaysWithinItsAllocations(t *testing.T) {
	for name, test := range map[string]struct {
		data []byte
		want float64
	}{
		"chunk":               {chunk(sentence), 2},
		"chunk with escapes":  {chunk(source(4096)), 2},
		"chunk with an id":    {chunkWithID, 2},
		"chunk with tag last": {chunkTagLast, 2},
		"tool call":           {toolCall, 7},
		"tool status":         {toolStatus, 2},
		"tool diff":           {toolDiff, 7},
	} {
		var n acp.SessionNotification
		// Under some seeds, two of a message's strings share a slot of the cache.
		got := math.Inf(1)
		for range 10 {
			acp.ReseedStringCache()
			got = min(got, testing.AllocsPerRun(100, func() {
				if _, err := n.Decode(test.data); err != nil {
					t.Fatal(err)
				}
			}))
		}
		if got > test.want {
			t.Errorf("%s: %v allocations, want at most %v", name, got, test.want)
		}
	}
}

func TestLargeTextIsCopiedOnce(t *testing.T) {
	text := source(8<<20) + "é"
	data := chunk(text)
	var n acp.SessionNotification
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := n.Decode(data)
	runtime.ReadMemStats(&after)
	if err != nil || acp.TextOf(n.Update.(*acp.AgentMessageChunk).Content) != text {
		t.Fatalf("the text did not come through: %v", err)
	}
	if got, limit := after.TotalAlloc-before.TotalAlloc, uint64(len(data))*11/10; got > limit {
		t.Errorf("allocated %d bytes, want at most %d", got, limit)
	}
}
