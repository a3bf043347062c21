package mcpclient

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const sessionHeader = "Mcp-Session-Id"

// httpTransport is MCP's streamable HTTP, without TLS. Package net/http would
// add megabytes to every program that links the stub, the CLI among them. So it
// speaks HTTP/1.0, in which a response's body runs to the end of the connection.
type httpTransport struct {
	ctx    context.Context
	url    *url.URL
	header map[string]string
}

func newHTTP(ctx context.Context, s server) (*httpTransport, error) {
	address, err := url.Parse(s.URL)
	if err != nil {
		return nil, err
	}
	if address.Scheme != "http" {
		return nil, fmt.Errorf("the stub connects to http URLs only, not %q", address.Scheme)
	}
	header := map[string]string{"Host": address.Host, "Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
	for _, h := range s.Headers {
		if strings.ContainsAny(h.Name+h.Value, "\r\n") {
			return nil, fmt.Errorf("header %q has a line break", h.Name)
		}
		header[h.Name] = h.Value
	}
	return &httpTransport{ctx, address, header}, nil
}

// do makes one request, and passes a successful response to read.
func (t *httpTransport) do(ctx context.Context, method string, body []byte, read func(textproto.MIMEHeader, *bufio.Reader) error) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(t.url.Hostname(), cmp.Or(t.url.Port(), "80")))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	request := fmt.Appendf(nil, "%s %s HTTP/1.0\r\nContent-Length: %d\r\n", method, t.url.RequestURI(), len(body))
	for name, value := range t.header {
		request = fmt.Appendf(request, "%s: %s\r\n", name, value)
	}
	if _, err := conn.Write(fmt.Appendf(request, "\r\n%s", body)); err != nil {
		return err
	}
	reply := textproto.NewReader(bufio.NewReader(conn))
	line, err := reply.ReadLine()
	if err != nil {
		return fmt.Errorf("no response: %w", err)
	}
	if _, status, _ := strings.Cut(line, " "); !strings.HasPrefix(status, "2") {
		return fmt.Errorf("HTTP %s", status)
	}
	header, err := reply.ReadMIMEHeader()
	if err != nil {
		return err
	}
	return read(header, reply.R)
}

func (t *httpTransport) send(message []byte, isRequest bool) (response jsontext.Value, err error) {
	err = t.do(t.ctx, "POST", message, func(header textproto.MIMEHeader, body *bufio.Reader) (err error) {
		t.header["Mcp-Protocol-Version"] = protocolVersion
		if id := header.Get(sessionHeader); id != "" {
			t.header[sessionHeader] = id
		}
		switch {
		case !isRequest:
		case strings.HasPrefix(header.Get("Content-Type"), "text/event-stream"):
			response, err = nextResponse(body, "data:")
		default:
			response, err = io.ReadAll(body)
			if r := parse(response); err == nil && r.Result == nil && r.Error == nil {
				err = fmt.Errorf("%.80q is not a response", response)
			}
		}
		return err
	})
	return response, err
}

// close ends the MCP session, even after a cancel. A server may refuse that.
func (t *httpTransport) close() {
	if t.header[sessionHeader] == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), time.Second)
	defer cancel()
	_ = t.do(ctx, "DELETE", nil, func(textproto.MIMEHeader, *bufio.Reader) error { return nil })
}
