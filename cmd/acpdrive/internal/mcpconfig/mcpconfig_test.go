package mcpconfig_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/mcpconfig"
)

func read(t *testing.T, text string) ([]acp.MCPServer, error) {
	path := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := mcpconfig.Read(path)
	return config.Servers, err
}

const sample = `{
  "theme": "dark",
  "mcpServers": {
    "café": {"command": "run", "args": ["${KEY}", "$KEY", 8080], "trust": true,
      "env": {"A": "$KEY", "B": "${env:KEY}/${ABSENT_VARIABLE:-x}", "C": "pa$SWORD", "D": true}},
    "claude": {"type": "HTTP", "url": "https://a.invalid/sse", "headers": {"Authorization": "Bearer $KEY"}},
    "cursor": {"url": "https://b.invalid/mcp"},
    "gemini": {"httpUrl": "https://c.invalid/"},
    "legacy": {"url": "https://d.invalid/sse?a=1"},
    "off": {"command": "${ABSENT_VARIABLE}", "disabled": true},
    "typed": {"type": "sse", "url": "https://e.invalid/"}
  }
}
`

func TestEachClientsSpellingIsReadHoweverItWasSaved(t *testing.T) {
	t.Setenv("KEY", "k")
	want := []acp.MCPServer{
		&acp.MCPServerStdio{Name: "café", Command: "run", Args: []string{"k", "$KEY", "8080"}, Env: []acp.EnvVariable{
			{Name: "A", Value: "k"}, {Name: "B", Value: "k/x"}, {Name: "C", Value: "pa$SWORD"}, {Name: "D", Value: "true"},
		}},
		&acp.MCPServerHTTP{Name: "claude", URL: "https://a.invalid/sse", Headers: []acp.HTTPHeader{{Name: "Authorization", Value: "Bearer k"}}},
		&acp.MCPServerHTTP{Name: "cursor", URL: "https://b.invalid/mcp"},
		&acp.MCPServerHTTP{Name: "gemini", URL: "https://c.invalid/"},
		&acp.MCPServerSSE{Name: "legacy", URL: "https://d.invalid/sse?a=1"},
		&acp.MCPServerSSE{Name: "typed", URL: "https://e.invalid/"},
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean":       sample,
		"Notepad":     "\ufeff" + strings.ReplaceAll(strings.TrimSpace(sample), "\n", "\r\n\r\n"),
		"comments":    "/* mine */" + strings.Replace(sample, "8080]", "8080, // the port\n]", 1) + "// end",
		"UTF-16":      string(wide),
		"letter case": strings.NewReplacer("mcpServers", "MCPServers", `"url"`, `"URL"`).Replace(sample),
	} {
		got, err := read(t, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestErrorsNameTheLineOrTheServer(t *testing.T) {
	server := func(text string) string { return `{"mcpServers": {"s": ` + text + `}}` }
	for text, want := range map[string]string{
		"":                        "unexpected EOF",
		"{\n\n# comment\n}":       "line 3, column 1: invalid character '#'",
		"{\n\"key\": s3cret}":     "line 2, column 8: invalid value",
		`{"path": "C:\s3cret"}`:   "a backslash",
		"{\n\"caf\xe9\": 1}":      "line 2: ",
		`{"servers": {}}`:         `no "mcpServers" object`,
		`{"mcpServers": []}`:      `no "mcpServers" object`,
		server(`{}`):              `server "s": give either`,
		server(`"s3cret"`):        `server "s": "s" cannot be a JSON string`,
		server(`{"args": "a b"}`): `server "s": "args" cannot be a JSON string`,
		server(`{"command": "a", "url": "https://a.invalid"}`): `server "s": give either`,
		server(`{"command": "a", "env": {"A": null}}`):         `server "s": the values in`,
		server(`{"command": "a", "type": "sse"}`):              `server "s": a server with a "command"`,
		server(`{"command": "a", "cwd": "b"}`):                 `server "s": ACP cannot pass on "cwd"`,
		server(`{"url": "${ABSENT_VARIABLE}"}`):                `server "s": the variable ABSENT_VARIABLE is not set`,
		server(`{"url": "s3cret"}`):                            `server "s": "url" must be`,
		server(`{"url": "https://a.invalid", "type": "ws"}`):   `server "s": a server with a "url"`,
	} {
		_, err := read(t, text)
		if err == nil || !strings.Contains(err.Error(), "mcp.json: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
