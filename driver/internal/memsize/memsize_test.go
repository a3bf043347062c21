package memsize

import (
	"runtime"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
)

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestOfIsCloseToTheHeapThatAnUpdateHolds(t *testing.T) {
	for start, item := range map[string]string{
		`"tool_call_update","toolCallId":"c","locations"`: `{"path":"","line":1,"_meta":{"some":"value"}}`,
		`"session_message","messageId":"m","content"`:     `{"type":"text","text":"` + strings.Repeat("a", 48) + `"}`,
		`"config_option_update","configOptions"`:          `{"type":"x","id":"","name":"","extra":0}`,
	} {
		data := []byte(`{"sessionUpdate":` + start + `:[` + strings.Repeat(item+",", 10_000) + item + `]}`)
		before := liveHeap()
		update, err := acp.UnmarshalUpdate(data)
		heap := liveHeap() - before
		if got := Of(&update); err != nil || got < heap*3/4 || got > heap*5/4 {
			t.Errorf("%s: got %d and %v, and the heap grew by %d", start, got, err, heap)
		}
		runtime.KeepAlive(data)
	}
}
