// Agent is the ACP agent that every client is measured on. It renders a turn
// once and from then on only writes it, so that it costs next to nothing.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/acpdrive/acpdrive/bench/internal/work"
)

func main() {
	linger := flag.Bool("linger", false, "stay for a minute after the input has ended")
	stubborn := flag.Bool("stubborn", false, "ignore TERM")
	growing := flag.Bool("grow", false, "be a runaway tool, and no agent")
	flag.Parse()
	if *growing {
		grow()
		return
	}
	if *stubborn {
		signal.Ignore(syscall.SIGTERM)
	}
	a := agent{in: bufio.NewReaderSize(os.Stdin, 64<<10)}
	if err := a.serve(); !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
	if *linger {
		time.Sleep(time.Minute)
	}
}

// grow takes 200 MiB a second, up to 2 GiB, and prints what it holds.
func grow() {
	const step, pause = 2 << 20, 10 * time.Millisecond
	var held [][]byte
	for began := time.Now(); len(held) < 1024; time.Sleep(time.Until(began.Add(time.Duration(len(held)) * pause))) {
		held = append(held, bytes.Repeat([]byte{1}, step))
		fmt.Println(len(held) * step)
	}
}

type agent struct {
	in       *bufio.Reader
	v2       bool
	dir      string
	sessions int
	requests int

	// The last prompt, and its updates as they go on the wire.
	session, prompt string
	turn            work.Turn
	rendered        []byte
}

func (a *agent) serve() error {
	for {
		line, err := a.in.ReadSlice('\n')
		if err != nil {
			return err
		}
		id := string(member(line, `"id":`, ",}"))
		var result string
		switch method := member(line, `"method":"`, `"`); string(method) {
		case "initialize":
			result = `{"protocolVersion":1,"agentCapabilities":{}}`
			if a.v2 = string(member(line, `"protocolVersion":`, ",}")) == "2"; a.v2 {
				result = `{"protocolVersion":2,"info":{"name":"bench","version":"1"},"capabilities":{"session":{}}}`
			}
		case "session/close":
			result = `{}`
		case "session/new":
			a.dir = string(member(line, `"cwd":"`, `"`))
			a.sessions++
			result = fmt.Sprintf(`{"sessionId":"5f0c7c1e-93b4-4a0d-8a57-%012d"}`, a.sessions)
		case "session/prompt":
			if a.v2 {
				if err := a.playV2(id, member(line, `"sessionId":"`, `"`), member(line, `"text":"`, `"`)); err != nil {
					return err
				}
				continue
			}
			err = a.play(member(line, `"sessionId":"`, `"`), member(line, `"text":"`, `"`))
			result = `{"stopReason":"end_turn"}`
		default:
			err = fmt.Errorf("unexpected message %s", line)
		}
		if err == nil {
			_, err = os.Stdout.WriteString(`{"jsonrpc":"2.0","id":` + id + `,"result":` + result + "}\n")
		}
		if err != nil {
			return err
		}
	}
}

// member cuts a value out of compact JSON. Decoding the line would take longer
// than the round trip that is being measured.
func member(line []byte, key, ends string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(key))
	return rest[:max(0, bytes.IndexAny(rest, ends))]
}

const updateLine = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"%s","update":%s}}` + "\n"

// playV2 accepts a prompt, plays a turn of texts and ends it.
func (a *agent) playV2(id string, session, prompt []byte) error {
	start := fmt.Appendf(nil, updateLine, session, `{"sessionUpdate":"user_message","messageId":"`+id+`","content":[{"type":"text","text":"`+string(prompt)+`"}]}`)
	start = fmt.Appendf(start, `{"jsonrpc":"2.0","id":%s,"result":{"messageId":"%[1]s"}}`+"\n", id)
	_, err := os.Stdout.Write(fmt.Appendf(start, updateLine, session, `{"sessionUpdate":"state_update","state":"running"}`))
	if err == nil {
		err = a.play(session, prompt)
	}
	if err == nil {
		_, err = fmt.Printf(updateLine, session, `{"sessionUpdate":"state_update","state":"idle","stopReason":"end_turn"}`)
	}
	return err
}

func (a *agent) play(session, prompt []byte) (err error) {
	if string(session) != a.session || string(prompt) != a.prompt {
		a.session, a.prompt, a.rendered = string(session), string(prompt), nil
		if a.turn, err = work.ParseTurn(a.prompt); err != nil {
			return fmt.Errorf("prompt %q: %w", prompt, err)
		}
		for u := range a.turn.Updates() {
			if a.v2 {
				u.JSON = u.JSON[:len(u.JSON)-1] + `,"messageId":"msg_CYAROXTQMWGCBKDH45MFFQYE6L"}`
			}
			a.rendered = fmt.Appendf(a.rendered, updateLine, session, u.JSON)
		}
	}
	switch {
	case a.turn.Kind == work.Read:
		return a.ask("fs/read_text_file", `"path":`+work.Quote(filepath.Join(a.dir, work.FileName)), answer{Content: work.FileText})
	case a.turn.Kind == work.Permission:
		return a.ask("session/request_permission", permission, answer{Outcome: outcome{"selected", "allow"}})
	case a.turn.Kind == work.Trickle:
		for line := range bytes.Lines(a.rendered) {
			if _, err := os.Stdout.Write(line); err != nil {
				return err
			}
		}
	case len(a.rendered) > 0:
		_, err = os.Stdout.Write(a.rendered)
	}
	return err
}

const permission = `"toolCall":{"toolCallId":"call-1","title":"go test ./...","kind":"execute","status":"pending","rawInput":{"command":"go test ./..."}},` +
	`"options":[{"optionId":"allow","name":"Allow","kind":"allow_once"},{"optionId":"always","name":"Always allow","kind":"allow_always"},` +
	`{"optionId":"reject","name":"Reject","kind":"reject_once"}]`

type answer struct {
	Content string
	Outcome outcome
}

type outcome struct{ Outcome, OptionID string }

// ask makes the turn's requests, and leaves the median wait in a file. It
// checks the answers afterwards.
func (a *agent) ask(method, params string, want answer) error {
	waits, answers := make([]float64, a.turn.N), make([][]byte, a.turn.N)
	for i := range waits {
		a.requests++
		request := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":{"sessionId":%q,%s}}`+"\n", a.requests, method, a.session, params)
		began := time.Now()
		if _, err := os.Stdout.Write(request); err != nil {
			return err
		}
		line, err := a.in.ReadSlice('\n')
		if err != nil {
			return err
		}
		waits[i], answers[i] = float64(time.Since(began)), bytes.Clone(line)
	}
	for i, line := range answers {
		var got struct {
			ID     int
			Result answer
		}
		if json.Unmarshal(line, &got) != nil || got.Result != want || got.ID != a.requests-len(answers)+i+1 {
			return fmt.Errorf("wrong answer to %s: %.200s", method, line)
		}
	}
	return os.WriteFile(filepath.Join(a.dir, work.LatencyName), fmt.Append(nil, work.Median(waits)), 0o600)
}
