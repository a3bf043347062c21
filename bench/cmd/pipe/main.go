// Pipe is the floor: os/exec and a client that only counts lines. It decodes
// nothing, and answers requests from memory.
package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/acpdrive/acpdrive/bench/internal/work"
)

func main() { work.Main(work.Runners(open)) }

type client struct {
	cmd      *exec.Cmd
	in       io.WriteCloser
	out      *bufio.Reader
	tally    *work.Tally
	session  string
	closable bool
	calls    int
	buf      []byte
}

func open(job work.Job, tally *work.Tally) (work.Client, error) {
	c := &client{cmd: job.Command(), tally: tally}
	in, errIn := c.cmd.StdinPipe()
	out, errOut := c.cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, c.cmd.Start()); err != nil {
		return nil, err
	}
	c.in, c.out = in, bufio.NewReaderSize(out, 64<<10)
	line, err := c.call("initialize", `{"protocolVersion":1,"clientCapabilities":{}}`)
	if err != nil {
		return nil, err
	}
	c.closable = bytes.Contains(line, []byte(`"close":`))
	line, err = c.call("session/new", `{"cwd":`+work.Quote(job.Dir)+`,"mcpServers":[]}`)
	c.session = string(between(line, `"sessionId":"`, `"`))
	return c, err
}

func between(line []byte, before, after string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(before))
	value, _, _ := bytes.Cut(rest, []byte(after))
	return value
}

var results = map[string]string{
	"fs/read_text_file":          `{"content":` + work.Quote(work.FileText) + `}`,
	"session/request_permission": `{"outcome":{"outcome":"selected","optionId":"allow"}}`,
}

// call returns the line that answers, which is valid until the next call.
func (c *client) call(method, params string) ([]byte, error) {
	c.calls++
	c.buf = fmt.Appendf(c.buf[:0], `{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}`+"\n", c.calls, method, params)
	_, err := c.in.Write(c.buf)
	for err == nil {
		var line []byte
		line, err = c.out.ReadSlice('\n')
		if bytes.HasPrefix(line, []byte(`{"jsonrpc":"2.0","method":"session/update"`)) {
			c.tally.Updates++
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = c.out.ReadSlice('\n')
			}
		} else if result, asked := results[string(between(line, `"method":"`, `"`))]; asked {
			c.buf = fmt.Appendf(c.buf[:0], `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", between(line, `"id":`, ","), result)
			_, err = c.in.Write(c.buf)
		} else if bytes.Contains(line, []byte(`"result":`)) {
			return line, nil
		} else if err == nil {
			err = fmt.Errorf("unexpected line %.200q", line)
		}
	}
	return nil, fmt.Errorf("%s: %w", method, err)
}

func (c *client) Prompt(text string) error {
	_, err := c.call("session/prompt", `{"sessionId":"`+c.session+`","prompt":[{"type":"text","text":"`+text+`"}]}`)
	return err
}

func (c *client) Close() (err error) {
	if c.closable {
		_, err = c.call("session/close", `{"sessionId":"`+c.session+`"}`)
	}
	return errors.Join(err, c.in.Close(), c.cmd.Wait())
}
