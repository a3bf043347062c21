package driver_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

const (
	renderedChunks = 1000
	renderedText   = `A line of the reply, "quoted" in part.` + "\n"
)

// renderedSession returns a session whose agent answers each prompt with the
// same bytes, and so allocates nothing for a chunk.
func renderedSession(t *testing.T, cfg driver.SessionConfig) *driver.Session {
	t.Helper()
	turn := []byte(strings.Repeat(fmt.Sprintf(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"session-1",`+
		`"update":{"sessionUpdate":"agent_message_chunk","messageId":"message-1","content":{"type":"text","text":%q}}}}`+"\n", renderedText), renderedChunks))
	requests, toAgent := io.Pipe()
	fromAgent, answers := io.Pipe()
	go func() {
		defer answers.Close()
		for lines := bufio.NewScanner(requests); lines.Scan(); {
			var call struct {
				ID     int
				Method string
			}
			_ = json.Unmarshal(lines.Bytes(), &call)
			if call.Method == acp.MethodSessionPrompt {
				_, _ = answers.Write(turn)
			}
			fmt.Fprintf(answers, `{"jsonrpc":"2.0","id":%d,"result":{"protocolVersion":1,"sessionId":"session-1","stopReason":"end_turn"}}`+"\n", call.ID)
		}
	}()
	agent, err := driver.Connect(t.Context(), stdio.NewStream(fromAgent, toAgent, nil), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = agent.Close() })
	session, err := agent.NewSession(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return session
}

// A chunkCounter is a consumer that reads each chunk's text.
type chunkCounter int

func (c *chunkCounter) add(u acp.Update) {
	if chunk, ok := u.(*acp.AgentMessageChunk); ok && acp.TextOf(chunk.Content) == renderedText {
		*c++
	}
}

// turnsByEachRoute runs test with a function that makes one turn, once for each
// way in which updates reach a consumer.
func turnsByEachRoute(t *testing.T, test func(t *testing.T, turn func())) {
	for _, route := range []string{"Updates", "OnUpdate"} {
		t.Run(route, func(t *testing.T) {
			var got chunkCounter
			var cfg driver.SessionConfig
			if route == "OnUpdate" {
				cfg.OnUpdate = func(n driver.SessionUpdate) { got.add(n.Update) }
			}
			session := renderedSession(t, cfg)
			test(t, func() {
				got = 0
				turn, err := session.Prompt(t.Context(), driver.Text("Go on."))
				if err != nil {
					t.Fatal(err)
				}
				if route == "Updates" {
					for update := range turn.Updates() {
						got.add(update)
					}
				}
				if _, err := turn.Wait(); err != nil || got != renderedChunks {
					t.Fatalf("got %d chunks and error %v, want %d and none", got, err, renderedChunks)
				}
			})
		})
	}
}

func TestAChunkTakesAtMostThreeAllocations(t *testing.T) {
	turnsByEachRoute(t, func(t *testing.T, turn func()) {
		if got := testing.AllocsPerRun(10, turn) / renderedChunks; got > 3 {
			t.Errorf("a chunk takes %.2f allocations, want at most 3", got)
		}
	})
}

func TestASessionKeepsNothingOfItsPastTurns(t *testing.T) {
	liveHeap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // a sync.Pool outlives the first
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	turnsByEachRoute(t, func(t *testing.T, turn func()) {
		const turns = 30
		turn()
		before := liveHeap()
		for range turns {
			turn()
		}
		// One pointer kept for each update would be twice the limit.
		if grown, limit := liveHeap()-before, int64(4*turns*renderedChunks); grown > limit {
			t.Errorf("the heap grew by %d bytes in %d turns, want at most %d", grown, turns, limit)
		}
	})
}
