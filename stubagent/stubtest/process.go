package stubtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/internal/control"
)

// stubFlag, as first argument, makes a test binary the stub. A variable would
// pass on to every other program that the test runs under the stub's name.
const stubFlag = "-acpdrive.stubagent"

// exitLag is how long after a process's end its connection may be seen open.
const exitLag = 2 * time.Second

func init() {
	if len(os.Args) > 1 && os.Args[1] == stubFlag {
		os.Exit(stubagent.Main(os.Args[2:]))
	}
}

// A Process is a stub or a child of one, as it was when asked about.
type Process struct {
	// PID is the process's id in its own PID namespace.
	PID int
	// Child says that a [stubagent.Child] step started it.
	Child bool
	// Running says that it has not been seen to end, which happens a moment
	// after it does; see [Stub.AwaitExit].
	Running bool
	// Terminated says that a child that is not stubborn got SIGTERM.
	Terminated bool
}

type process struct {
	Process
	conn net.Conn
}

func (p *process) String() string {
	if p.Child {
		return fmt.Sprint("child ", p.PID)
	}
	return fmt.Sprint("stub ", p.PID)
}

// Command returns the command that runs a stub process, for a pool or for
// [driver.Start]. It may be started any number of times until the test ends.
func (s *Stub) Command() driver.Command {
	s.t.Helper()
	s.listen.Do(func() {
		s.t.Helper()
		if err := s.prepare(); err != nil {
			s.t.Fatalf("stubtest: %v", err)
		}
	})
	command := s.command
	command.Args, command.Env.Set = slices.Clone(command.Args), maps.Clone(command.Env.Set)
	return command
}

func (s *Stub) prepare() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Not the test's own directory, whose path may be too long for a socket.
	dir, err := os.MkdirTemp("", "stub")
	if err != nil {
		return err
	}
	file := filepath.Join(dir, "scenario.yaml")
	var listener net.Listener
	if err = os.WriteFile(file, s.file, 0o600); err == nil {
		listener, err = control.Listen(dir)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	s.command = driver.Command{
		Path: self,
		Args: []string{stubFlag, "--scenario", file, "--control", listener.Addr().String()},
		// The race detector would otherwise hold up each exit by a second.
		Env: driver.Env{Set: map[string]string{"GORACE": strings.TrimSpace(os.Getenv("GORACE") + " atexit_sleep_ms=0")}},
	}
	s.change(func() {
		s.stopListening = func() {
			if err := errors.Join(listener.Close(), os.RemoveAll(dir)); err != nil {
				s.t.Errorf("stubtest: %v", err)
			}
		}
	})
	s.workers.Go(func() { s.accept(listener) })
	return nil
}

func (s *Stub) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				s.noteFailure(err.Error())
			}
			return
		}
		s.workers.Go(func() { s.watch(conn) })
	}
}

func (s *Stub) watch(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(s.over, func() { conn.Close() })()
	p := &process{conn: conn}
	defer s.change(func() { p.Running = false })
	control.Watch(conn, func(event control.Event) {
		switch event.Kind {
		case control.Stub, control.Child:
			p.Process = Process{PID: event.PID, Child: event.Kind == control.Child, Running: true}
			s.change(func() { s.processes = append(s.processes, p) })
		case control.Terminated:
			s.change(func() { p.Terminated = true })
		case control.Received:
			s.noteReceived(event.Data)
		case control.Marked:
			s.noteMark(string(event.Data))
		case control.Paused:
			s.pause(s.over, string(event.Data))
		case control.Failed:
			s.noteFailure(string(event.Data))
		}
	})
}

// running needs the lock.
func (s *Stub) running() []*process {
	return slices.DeleteFunc(slices.Clone(s.processes), func(p *process) bool { return !p.Running })
}

// Processes returns every stub process and child so far, in the order in
// which they started. A stub is listed before it reads or writes anything,
// and a child before the step after the one that started it.
func (s *Stub) Processes() []Process {
	return read(s, func() (all []Process) {
		for _, p := range s.processes {
			all = append(all, p.Process)
		}
		return all
	})
}

// AwaitExit waits until none of [Stub.Processes] is running.
func (s *Stub) AwaitExit() {
	s.t.Helper()
	s.await("the processes to end", func() bool { return len(s.running()) == 0 })
}

// Kill ends all of [Stub.Processes], for a test that leaves some on purpose.
// It sends no signal: each exits with status 1 when its connection to the test
// closes, which also happens if the test binary dies.
func (s *Stub) Kill() {
	s.t.Helper()
	left := read(s, s.running)
	for _, p := range left {
		control.HangUp(p.conn)
	}
	if !s.waitFor(waitTimeout, func() bool { return !slices.ContainsFunc(left, func(p *process) bool { return p.Running }) }) {
		s.t.Errorf("stubtest: could not end all of %v", left)
	}
}
