package stubtest

import (
	"errors"
	"io"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// Conn starts a stub in memory and returns a connection to it, for a test that
// calls [driver.Connect] itself. Such a stub has no exit status: when it exits,
// the connection ends.
func (s *Stub) Conn() driver.Conn { return s.conn(nil) }

func (s *Stub) conn(stderr io.Writer) driver.Conn {
	stubIn, clientOut := io.Pipe()
	clientIn, stubOut := io.Pipe()
	s.change(func() { s.inMemory++ })
	s.workers.Go(func() {
		defer stubIn.Close()
		defer stubOut.Close()
		err := stubagent.Serve(s.over, stubIn, stubOut, s.scenario, &stubagent.Options{
			Stderr: stderr, OnReceive: s.noteReceived, OnMark: s.noteMark, OnPause: s.pause,
		})
		if _, scripted := errors.AsType[*stubagent.ExitError](err); err != nil && !scripted && s.over.Err() == nil {
			s.noteFailure(err.Error())
		}
		s.change(func() { s.inMemory-- })
	})
	return stdio.NewStream(clientIn, clientOut, nil)
}
