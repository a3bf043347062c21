package driver_test

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// The reader puts off waking a consumer while it has more lines at hand.
func TestNoUpdateWaitsForTheAgentsNextWrite(t *testing.T) {
	chunkOf := func(session string) string {
		return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"` + session +
			`","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"x"}}}}` + "\n"
	}
	for name, rest := range map[string]string{
		"nothing":           "",
		"a blank line":      "\r\n",
		"half a line":       chunkOf("1")[:40],
		"noise":             "warming up\n",
		"another session":   chunkOf("2"),
		"an unknown one":    chunkOf("9"),
		"a notification":    `{"jsonrpc":"2.0","method":"_x"}` + "\n",
		"a spurious answer": `{"jsonrpc":"2.0","id":99,"result":{}}` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				agent, output := connectOverPipes(t)
				defer agent.Close()
				var hooked, ranged atomic.Int64
				session, err := agent.NewSession(t.Context(), driver.SessionConfig{OnUpdate: func(driver.SessionUpdate) { hooked.Add(1) }})
				if err == nil {
					_, err = agent.NewSession(t.Context(), driver.SessionConfig{})
				}
				var turn *driver.Turn
				if err == nil {
					turn, err = session.Prompt(t.Context(), driver.Text("Go on."))
				}
				if err != nil {
					t.Fatal(err)
				}
				go func() {
					for range turn.Updates() {
						ranged.Add(1)
					}
				}()
				synctest.Wait()
				_, _ = io.WriteString(output, strings.Repeat(chunkOf("1"), 3)+rest)
				synctest.Wait()
				if hooked.Load() != 3 || ranged.Load() != 3 {
					t.Errorf("OnUpdate has had %d updates and the loop %d, want 3 each", hooked.Load(), ranged.Load())
				}
			})
		})
	}
}

// connectOverPipes returns an agent that opens the sessions "1" and "2", and
// then says only what is written to output.
func connectOverPipes(t *testing.T) (_ *driver.Agent, output io.Writer) {
	requests, toAgent := io.Pipe()
	fromAgent, answers := io.Pipe()
	go func() {
		for i, lines := 0, bufio.NewScanner(requests); lines.Scan(); i++ {
			if i <= 2 {
				fmt.Fprintf(answers, `{"jsonrpc":"2.0","id":%d,"result":{"protocolVersion":1,"sessionId":"%d"}}`+"\n", i+1, i)
			}
		}
	}()
	agent, err := driver.Connect(t.Context(), stdio.NewStream(fromAgent, toAgent, nil), nil)
	if err != nil {
		t.Fatal(err)
	}
	return agent, answers
}
