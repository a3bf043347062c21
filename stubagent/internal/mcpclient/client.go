// Package mcpclient is as much of an MCP client as the stub needs to call one
// tool. It keeps the MCP SDK out of the root module.
package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const protocolVersion = "2025-06-18"

// A server is an element of ACP's mcpServers.
type server struct {
	Type    string    `json:"type"`
	Name    string    `json:"name"`
	URL     string    `json:"url"`
	Headers []setting `json:"headers"`
	Command string    `json:"command"`
	Args    []string  `json:"args"`
	Env     []setting `json:"env"`
}

type setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type transport interface {
	// send sends a message. For a request it returns the response.
	send(message []byte, isRequest bool) (jsontext.Value, error)
	close()
}

// Call connects to the server that config describes, calls a tool and returns
// the whole JSON-RPC response. A stdio server runs in dir, for this call only.
func Call(ctx context.Context, config jsontext.Value, dir, tool string, arguments jsontext.Value) (jsontext.Value, error) {
	var s server
	if err := json.Unmarshal(config, &s); err != nil {
		return nil, err
	}
	response, err := s.call(ctx, dir, tool, arguments)
	if err != nil {
		return nil, fmt.Errorf("MCP server %q: %w", s.Name, err)
	}
	return response, nil
}

func (s server) call(ctx context.Context, dir, tool string, arguments jsontext.Value) (_ jsontext.Value, err error) {
	var t transport
	switch s.Type {
	case "http":
		t, err = newHTTP(ctx, s)
	case "", "stdio":
		t, err = startStdio(ctx, s, dir)
	default:
		err = fmt.Errorf("the stub cannot connect over %s", s.Type)
	}
	if err != nil {
		return nil, err
	}
	defer t.close()

	response, err := t.send([]byte(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"`+protocolVersion+
		`","capabilities":{},"clientInfo":{"name":"stubagent","version":"1"}}}`), true)
	if err != nil || parse(response).Error != nil {
		return response, err
	}
	if _, err := t.send([]byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`), false); err != nil {
		return nil, err
	}
	name, _ := jsontext.AppendQuote(nil, tool) // only invalid UTF-8 fails, and is replaced
	return t.send(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":%s,"arguments":%s}}`, name, arguments), true)
}

type response struct {
	Result jsontext.Value `json:"result"`
	Error  jsontext.Value `json:"error"`
}

// parse returns the zero value for anything but a response.
func parse(message []byte) (r response) {
	if json.Unmarshal(message, &r) != nil {
		return response{}
	}
	return r
}

// nextResponse skips to the first line that holds a response after prefix.
// Only one request is open at a time, so ids need no matching.
func nextResponse(lines *bufio.Reader, prefix string) (jsontext.Value, error) {
	for {
		line, err := lines.ReadBytes('\n')
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte(prefix)))
		if r := parse(line); r.Result != nil || r.Error != nil {
			return line, nil
		}
		if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, fmt.Errorf("no response: %w", err)
		}
	}
}
