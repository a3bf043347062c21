package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const sessionHeader = "Mcp-Session-Id"

// httpTransport is MCP's streamable HTTP. It uses no proxy and follows no redirect.
type httpTransport struct {
	ctx    context.Context
	url    string
	header http.Header
}

func newHTTP(ctx context.Context, s server) *httpTransport {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for _, h := range s.Headers {
		header.Add(h.Name, h.Value)
	}
	return &httpTransport{ctx, s.URL, header}
}

func (t *httpTransport) do(ctx context.Context, method string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, t.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = t.header.Clone()
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
}

func (t *httpTransport) send(message []byte, isRequest bool) (jsontext.Value, error) {
	reply, err := t.do(t.ctx, http.MethodPost, message)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return nil, fmt.Errorf("HTTP %s", reply.Status)
	}
	t.header.Set("Mcp-Protocol-Version", protocolVersion)
	if id := reply.Header.Get(sessionHeader); id != "" {
		t.header.Set(sessionHeader, id)
	}
	if !isRequest {
		return nil, nil
	}
	if strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream") {
		return nextResponse(bufio.NewReader(reply.Body), "data:")
	}
	body, err := io.ReadAll(reply.Body)
	if r := parse(body); err == nil && r.Result == nil && r.Error == nil {
		err = fmt.Errorf("%.80q is not a response", body)
	}
	return body, err
}

// close ends the MCP session, even after a cancel. A server may refuse that.
func (t *httpTransport) close() {
	if t.header.Get(sessionHeader) == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), time.Second)
	defer cancel()
	if reply, err := t.do(ctx, http.MethodDelete, nil); err == nil {
		_ = reply.Body.Close()
	}
}
