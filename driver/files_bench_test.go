package driver_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// BenchmarkHostedRead4KB times a read from the agent's end of two real pipes.
// The agent writes ready-made bytes, so the time is the client's and the
// kernel's.
func BenchmarkHostedRead4KB(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	dir := b.TempDir()
	path := filepath.Join(dir, "f")
	must(os.WriteFile(path, []byte(strings.Repeat(strings.Repeat("x", 63)+"\n", 64)), 0o600))
	clientIn, out, err := os.Pipe()
	must(err)
	defer out.Close()
	agentIn, clientOut, err := os.Pipe()
	must(err)
	defer agentIn.Close()
	in, greeted := bufio.NewReaderSize(agentIn, 64<<10), make(chan struct{})
	go func() {
		defer close(greeted)
		for _, result := range []string{`{"protocolVersion":1}`, `{"sessionId":"s"}`} {
			var request struct{ ID json.RawMessage }
			line, _ := in.ReadSlice('\n')
			_ = json.Unmarshal(line, &request)
			fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, result)
		}
	}()
	agent, err := driver.Connect(b.Context(), stdio.NewStream(clientIn, clientOut, nil), &driver.Options{Files: &driver.Files{}})
	must(err)
	defer agent.Close()
	_, err = agent.NewSession(b.Context(), driver.SessionConfig{Dir: dir})
	must(err)
	<-greeted

	quoted, _ := json.Marshal(path)
	request := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"fs/read_text_file","params":{"sessionId":"s","path":%s}}`+"\n", quoted)
	var times []time.Duration
	b.ReportAllocs()
	for b.Loop() {
		began := time.Now()
		_, err := out.Write(request)
		must(err)
		answer, err := in.ReadSlice('\n')
		if err != nil || !bytes.HasSuffix(answer, []byte(`x\n"}}`+"\n")) {
			b.Fatalf("answer %s, error %v", answer, err)
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Nanoseconds()), "p50-ns")
}
