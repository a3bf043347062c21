package mcpclient

import (
	"bufio"
	"context"
	"io"
	"os/exec"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

type stdioTransport struct {
	cmd  *exec.Cmd
	stop context.CancelFunc
	in   io.Writer
	out  *bufio.Reader
}

func startStdio(ctx context.Context, s server, dir string) (*stdioTransport, error) {
	ctx, stop := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, s.Command, s.Args...)
	cmd.Dir = dir
	cmd.Env = cmd.Environ()
	for _, variable := range s.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	in, err := cmd.StdinPipe()
	var out io.Reader
	if err == nil {
		out, err = cmd.StdoutPipe()
	}
	if err == nil {
		// The server is told to exit by the end of its input, and killed a second later.
		cmd.Cancel, cmd.WaitDelay = in.Close, time.Second
		err = cmd.Start()
	}
	if err != nil {
		stop()
		return nil, err
	}
	return &stdioTransport{cmd, stop, in, bufio.NewReader(out)}, nil
}

func (t *stdioTransport) send(message []byte, isRequest bool) (jsontext.Value, error) {
	if _, err := t.in.Write(append(message, '\n')); err != nil || !isRequest {
		return nil, err
	}
	return nextResponse(t.out, "")
}

func (t *stdioTransport) close() {
	t.stop()
	_ = t.cmd.Wait() // the call's outcome is already known
}
