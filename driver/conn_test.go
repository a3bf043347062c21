package driver_test

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

// A faultyConn is a puppet that can stop reading, or fail every read.
type faultyConn struct {
	*puppet
	deaf    atomic.Bool
	readErr error
	reads   atomic.Int64
}

func (c *faultyConn) WriteMessage(ctx context.Context, msg []byte) error {
	if c.deaf.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	return c.puppet.WriteMessage(ctx, msg)
}

func (c *faultyConn) ReadMessage() ([]byte, error) {
	if c.readErr == nil {
		return c.puppet.ReadMessage()
	}
	if c.reads.Add(1) > 1e6 {
		return nil, io.EOF
	}
	return nil, c.readErr
}

func TestLastingErrMessageTooLargeDoesNotSpinTheReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &faultyConn{puppet: newPuppet(t), readErr: driver.ErrMessageTooLarge}
		_, err := driver.Connect(t.Context(), c, nil)
		wantErr(t, err, driver.ErrMessageTooLarge)
		if synctest.Wait(); c.reads.Load() > 1e6 {
			t.Error("the reader would have gone on for ever")
		}
	})
}

func TestUnreadRepliesAreBoundedWhateverTheirIDs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &faultyConn{puppet: newPuppet(t)}
		connect := start(func() (*driver.Agent, error) { return driver.Connect(t.Context(), c, nil) })
		c.answer(acp.MethodInitialize, `{"protocolVersion":1}`)
		agent := connect.must(t)
		defer agent.Close()
		c.deaf.Store(true)
		request := []byte(`{"jsonrpc":"2.0","method":"_x","id":"` + strings.Repeat("x", 1<<20) + `"}`)
		for i := 0; i < 150 && agent.Err() == nil; i++ {
			c.in <- request
			synctest.Wait()
		}
		wantErr(t, agent.Err(), driver.ErrOverflow)
	})
}

type countingConn struct {
	*stdio.Stream
	writes atomic.Int64
}

func (c *countingConn) WriteMessage(ctx context.Context, msg []byte) error {
	c.writes.Add(1)
	return c.Stream.WriteMessage(ctx, msg)
}

func TestConnThatEmbedsAStreamSeesEveryWrite(t *testing.T) {
	agentIn, out, err1 := os.Pipe()
	in, agentOut, err2 := os.Pipe()
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() {
		err := stubagent.Serve(t.Context(), agentIn, agentOut, stubagent.Scenario{}, nil)
		served <- errors.Join(err, agentIn.Close(), agentOut.Close())
	}()
	conn := &countingConn{Stream: stdio.NewStream(in, out, nil)}
	agent, err := driver.Connect(t.Context(), conn, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(agent.Close(), <-served); err != nil {
		t.Error(err)
	}
	same(t, 1, conn.writes.Load())
}
