package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/coder/websocket"

	"github.com/acpdrive/acpdrive/driver"
)

// maxMessageBytes is the driver's default for a started agent. The library's own
// limit, 32 KiB, is less than many a diff.
const maxMessageBytes = 64 << 20

// A conn is a driver.Conn with one message in each text frame.
type conn struct {
	ws *websocket.Conn
	// The library closes the socket when the context of a read ends.
	reading context.Context
	cut     context.CancelFunc
}

func connect(ctx context.Context, url string) (*driver.Agent, error) {
	ws, _, err := websocket.Dial(ctx, url, nil) //nolint:bodyclose // the library closes it
	if err != nil {
		return nil, err
	}
	ws.SetReadLimit(maxMessageBytes)
	reading, cut := context.WithCancel(context.Background())
	return driver.Connect(ctx, &conn{ws, reading, cut}, nil)
}

func (c *conn) ReadMessage() ([]byte, error) {
	_, msg, err := c.ws.Read(c.reading)
	if errors.Is(err, websocket.ErrMessageTooBig) {
		return nil, fmt.Errorf("%w: %w", driver.ErrMessageTooLarge, err)
	}
	return msg, err
}

func (c *conn) WriteMessage(ctx context.Context, msg []byte) error {
	return c.ws.Write(ctx, websocket.MessageText, msg)
}

func (c *conn) Shutdown(ctx context.Context) error {
	defer c.cut()
	defer context.AfterFunc(ctx, c.cut)()
	// Close fails if the server does not answer, and closes the socket all the same.
	_ = c.ws.Close(websocket.StatusNormalClosure, "")
	return nil
}
