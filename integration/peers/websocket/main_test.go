package main

import (
	"bufio"
	"context"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// farDir exists on no machine: only the server has to make sense of it.
const farDir = "/only/over/there"

// A server is testdata/server.mjs.
type server struct {
	t      *testing.T
	ctx    context.Context
	url    string
	cmd    *exec.Cmd
	orders io.Writer
	lines  *bufio.Scanner
}

func startServer(t *testing.T) *server {
	t.Helper()
	if os.Getenv("ACPDRIVE_NODE_MODULES") == "" {
		const why = "ACPDRIVE_NODE_MODULES is not set; scripts/install-agents installs the SDK"
		if os.Getenv("CI") == "true" {
			t.Fatal(why)
		}
		t.Skip(why)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	cmd := exec.CommandContext(ctx, "node", "testdata/server.mjs")
	cmd.Stderr = t.Output()
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	t.Cleanup(func() { cancel(); _ = cmd.Wait() })
	check(t, errors.Join(errIn, errOut, cmd.Start()))
	s := &server{t: t, ctx: ctx, cmd: cmd, orders: in, lines: bufio.NewScanner(out)}
	s.url = s.line()
	return s
}

func (s *server) line() string {
	s.t.Helper()
	if !s.lines.Scan() {
		s.t.Fatal("the server has exited")
	}
	return s.lines.Text()
}

func (s *server) order(word string) {
	_, err := fmt.Fprintln(s.orders, word)
	check(s.t, err)
}

// onText is a writer that is called with each piece of the reply.
type onText func()

func (f onText) Write(p []byte) (int, error) { f(); return len(p), nil }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestATurnIsPermittedAndStreamed(t *testing.T) {
	s := startServer(t)
	var out strings.Builder
	result, err := ask(s.ctx, s.url, farDir, "read", &out)
	check(t, err)
	if want := "allow_once in " + farDir; !result.Completed() || result.Text != want || out.String() != want {
		t.Errorf("got %+v and printed %q, want %q", result, &out, want)
	}
	if got := s.line(); got != "closed 1000" {
		t.Errorf("the server says %q, want a normal closure", got)
	}
}

func TestADroppedConnectionKeepsThePartialResult(t *testing.T) {
	for name, drop := range map[string]func(*server){
		"reset":         func(s *server) { s.order("reset") },
		"closed":        func(s *server) { s.order("close") },
		"server killed": func(s *server) { check(s.t, s.cmd.Process.Kill()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := startServer(t)
			result, err := ask(s.ctx, s.url, farDir, "hang So far", onText(func() { drop(s) }))
			if !errors.Is(err, driver.ErrDisconnected) {
				t.Errorf("the error is %v, want ErrDisconnected", err)
			}
			if result.Text != "So far" || len(result.ToolCalls) != 1 || result.StopReason != "" {
				t.Errorf("got %+v, want the text and the tool call so far, and no stop reason", result)
			}
		})
	}
}

func TestATurnIsCancelled(t *testing.T) {
	s := startServer(t)
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	result, _ := ask(ctx, s.url, farDir, "hang So far", onText(cancel))
	if result.Text != "So far" || result.StopReason != acp.StopCancelled {
		t.Errorf("got %+v, want the server's word that it cancelled", result)
	}
}

func TestMessagesAreBoundedAsAStartedAgentsAre(t *testing.T) {
	s := startServer(t)
	result, err := ask(s.ctx, s.url, farDir, fmt.Sprint("send ", 1<<20), io.Discard)
	if err != nil || len(result.Text) != 1<<20 {
		t.Errorf("1 MiB arrived as %d bytes, %v", len(result.Text), err)
	}
	if _, err := ask(s.ctx, s.url, farDir, fmt.Sprint("send ", maxMessageBytes), io.Discard); !errors.Is(err, driver.ErrMessageTooLarge) {
		t.Errorf("past the limit the error is %v, want ErrMessageTooLarge", err)
	}
}

// A frozenServer accepts the upgrade, and then neither reads nor writes.
type frozenServer struct{}

func (frozenServer) RoundTrip(r *http.Request) (*http.Response, error) {
	accept := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")) // RFC 6455
	socket, _ := net.Pipe()
	return &http.Response{StatusCode: http.StatusSwitchingProtocols, Body: socket, Header: http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Accept": {base64.StdEncoding.EncodeToString(accept[:])},
	}}, nil
}

func TestShutdownDoesNotWaitForAFrozenServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ws, _, err := websocket.Dial(t.Context(), "ws://frozen.invalid", &websocket.DialOptions{HTTPClient: &http.Client{Transport: frozenServer{}}}) //nolint:bodyclose // the library closes it
		check(t, err)
		reading, cut := context.WithCancel(context.Background())
		c := &conn{ws, reading, cut}
		go func() { _, _ = c.ReadMessage() }()
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error, 1)
		go func() { done <- c.Shutdown(ctx) }()
		if synctest.Wait(); len(done) > 0 {
			t.Error("Shutdown gave the server no time to answer")
		}
		cancel()
		if synctest.Wait(); len(done) == 0 {
			t.Error("Shutdown still waits after its context has ended")
		}
		check(t, <-done)
	})
}
