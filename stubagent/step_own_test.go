package stubagent_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestStubEditsAFileItself(t *testing.T) {
	dir := t.TempDir()
	bubble(t, `
turn:
  - edit_file: {path: new/a.txt, content: "a longer draft"}
  - edit_file: {path: new/a.txt, content: "${prompt}"}
  - tool: {steps: [{edit_file: {path: new/a.txt, content: " two", append: true}}]}
  - tool: {steps: [{edit_file: {path: new}}]}
  - say: ${answer.error.message}`, func(t *testing.T, c *client) {
		c.dir = dir
		c.open()
		c.prompt("one", "pending", "completed", "pending", "failed", `"text":"open `, endTurn)
	})
	if got, err := os.ReadFile(filepath.Join(dir, "new", "a.txt")); err != nil || string(got) != "one two" {
		t.Errorf("the file holds %q, %v", got, err)
	}
}

const callsTool = `
turn:
  - tool: {steps: [{call_tool: {server: "${prompt}", name: add, arguments: {a: 1}}}]}
  - say: ${answer.result.content.0.text}${answer.error.message}`

// The contrib/mcp module tests this step against the official SDK's server.
func TestStubCallsAToolOverHTTP(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Header.Get("Key") != "right":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(string(body), `"initialize"`):
			w.Header().Set("Mcp-Session-Id", "s")
			fmt.Fprint(w, "{\n\"id\":1,\"result\":{}}")
		case r.Header.Get("Mcp-Session-Id") == "s" && strings.Contains(string(body), `{"name":"add","arguments":{"a":1}}`):
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: {\"method\":\"notifications/progress\"}\n\nevent: message\n", `data: {"id":2,"result":{"content":[{"text":"two"}]}}`, "\n\n")
		}
	}))
	defer server.Close()
	c := serve(t, parse(t, callsTool))
	c.call("initialize", hello, "result")
	c.call("session/new", fmt.Sprintf(`{"cwd":"$DIR","mcpServers":[{"type":"http","name":"good","url":%[1]q,"headers":[{"name":"Key","value":"right"}]},`+
		`{"type":"http","name":"bad","url":%[1]q,"headers":[]}]}`, server.URL), "session-1")
	c.prompt("", "pending", "completed", said("two"), endTurn)
	c.prompt("bad", "pending", "failed", said(`MCP server "bad": HTTP 401 Unauthorized`), endTurn)
	c.prompt("other", "pending", "failed", said(`the session has no MCP server "other"`), endTurn)
}

func TestStubCallsAToolOverStdio(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the server is a shell script")
	}
	sh, err := exec.LookPath("sh")
	if err != nil {
		t.Fatal(err)
	}
	const script = `read m; echo '{"id":1,"result":{}}'; read m; read m; echo '{"id":2,"result":{"isError":true,"content":[{"text":"'$WORD'"}]}}'; read m`
	c := serve(t, parse(t, callsTool))
	c.call("initialize", hello, "result")
	c.call("session/new", fmt.Sprintf(`{"cwd":"$DIR","mcpServers":[{"name":"s","command":%q,"args":["-c",%q],"env":[{"name":"WORD","value":"broken"}]}]}`, sh, script), "session-1")
	c.prompt("s", "pending", "failed", said("broken"), endTurn)
}
