package driver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestAListOfBlocksBecomesAChunkForEach(t *testing.T) {
	const image = `{"type":"image","mimeType":"image/png","data":"AA=="}`
	for list, want := range map[string]string{
		`["a",` + image + `,{"type":"text","text":"b"}]`: "Text Image Text",
		`["a",7,"b"]`: "Text Text unknown",
	} {
		inTurn(t, driver.Options{}, func(t *testing.T, p *puppet, turn *driver.Turn) {
			p.update("s", "agent_message_chunk", `"messageId":"m","content":`+list)
			p.lines(endFrame)
			var got []string
			for u := range turn.Updates() {
				name := "unknown"
				if c, ok := u.(*acp.AgentMessageChunk); ok {
					same(t, "m", c.MessageID)
					name = strings.TrimSuffix(strings.TrimPrefix(fmt.Sprintf("%T", c.Content), "*acp."), "Content")
				}
				got = append(got, name)
			}
			same(t, want, strings.Join(got, " "))
			same(t, "ab", start(turn.Wait).must(t).Text)
			same(t, strings.HasSuffix(want, "unknown"), strings.Contains(p.logged(), "could not be decoded"))
		})
	}
}
