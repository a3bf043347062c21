// Package control is the channel between a stub's processes and the test that
// watches them: a local socket, with one connection for each process.
//
// The connection is the process's identity. It closes when the process ends,
// and the process ends when it closes, so the test finds and removes leftovers
// without trusting a PID or sending a signal.
package control

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/go-json-experiment/json"
)

// Kind says what an Event tells.
type Kind string

// The first event on a connection is Stub, Child or Paused.
const (
	Stub       Kind = "stub"
	Child      Kind = "child"
	Paused     Kind = "paused" // Data is the name; acknowledged when it may go on
	Received   Kind = "received"
	Marked     Kind = "marked"
	Terminated Kind = "terminated" // a child got SIGTERM
	Failed     Kind = "failed"
)

// An Event is one line of JSON. The watcher acknowledges it with one byte.
type Event struct {
	Kind Kind   `json:"kind"`
	PID  int    `json:"pid"`
	Data []byte `json:"data,omitzero"`
}

// A Reporter is a process's end of the connection. A nil Reporter reports nothing.
type Reporter struct {
	socket string
	conn   net.Conn
	mu     sync.Mutex // one event at a time
	acks   chan struct{}
}

// Dial announces this process as a Stub or a Child. It calls onHangUp, which
// must not return, when the watcher closes the connection. With no socket it
// returns nil.
func Dial(socket string, kind Kind, onHangUp func()) (*Reporter, error) {
	if socket == "" {
		return nil, nil
	}
	conn, err := dial(socket)
	if err != nil {
		return nil, fmt.Errorf("reach the watching test: %w", err)
	}
	r := &Reporter{socket: socket, conn: conn, acks: make(chan struct{})}
	go func() {
		for awaitAck(conn) {
			r.acks <- struct{}{}
		}
		onHangUp()
	}()
	r.Report(kind, nil)
	return r, nil
}

// Report returns once the watcher has noted the event, so that the test never
// sees an effect before its cause.
func (r *Reporter) Report(kind Kind, data []byte) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	send(r.conn, kind, data)
	<-r.acks
}

// Pause returns when the watcher releases name, or ctx ends. It takes a
// connection of its own, so other events pass meanwhile.
func (r *Reporter) Pause(ctx context.Context, name string) {
	conn, err := dial(r.socket)
	if err != nil {
		return // the test is over
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	send(conn, Paused, []byte(name))
	awaitAck(conn)
}

// send leaves a broken connection for awaitAck to find.
func send(conn net.Conn, kind Kind, data []byte) {
	line, _ := json.Marshal(Event{kind, os.Getpid(), data})
	_, _ = conn.Write(append(line, '\n'))
}

func awaitAck(conn net.Conn) bool {
	_, err := conn.Read(make([]byte, 1))
	return err == nil
}

// Watch is the test's end of one connection. It acknowledges each event when
// note returns, and itself returns when the connection ends.
func Watch(conn net.Conn, note func(Event)) {
	lines := bufio.NewReader(conn)
	for {
		var event Event
		line, err := lines.ReadBytes('\n')
		if err != nil || json.Unmarshal(line, &event) != nil {
			return
		}
		note(event)
		_, _ = conn.Write([]byte{0}) // the next read finds a broken connection
	}
}
