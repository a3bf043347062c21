package redact

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/acp"
)

// MinSecret is the length below which a value is too likely to be ordinary
// text ("1", "true") to be searched for everywhere.
const MinSecret = 6

// maxSpelledLines is how many bytes of a secret are also hidden line by line.
const maxSpelledLines = 64 << 10

// Credentials picks from NAME=value pairs what a [Store] should hide:
// the values of variables named like credentials, and the passwords and such
// parameters in URLs.
func Credentials(environ []string) []string {
	var found []string
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		found = append(found, secretsIn(name, value)...)
	}
	return found
}

// ArgumentPairs turns a command line's arguments into pairs for [Credentials].
func ArgumentPairs(args []string) (pairs []string) {
	previous := ""
	for _, word := range args {
		name, start := secretArgument(previous, word)
		pairs, previous = append(pairs, name+"="+strings.TrimSpace(word[start:])), word
	}
	return pairs
}

// secretArgument finds the name of the credential in a word such as
// "--token=x", "KEY=x", "Authorization: x" or the "x" after "--token", and
// where its value starts. For any other word it returns "" and 0.
func secretArgument(previous, word string) (name string, start int) {
	afterFlag := strings.HasPrefix(previous, "-") && !strings.ContainsAny(previous, "=:")
	if afterFlag && namesCredential(previous) && !strings.HasPrefix(word, "-") {
		return previous, 0
	}
	if cut := strings.IndexAny(word, "=:"); cut > 0 && !strings.ContainsAny(word[:cut], " /") && namesCredential(word[:cut]) {
		return word[:cut], cut + 1
	}
	return "", 0
}

// spellings returns secret as it is, and as it stands in the JSON that tools
// often print, with and without the escapes for HTML. Output is redacted a line
// at a time, so each line of a secret such as a PEM key is a spelling too.
func spellings(secret string) []string {
	least, _ := jsontext.AppendQuote(nil, secret) // bad UTF-8 is replaced, as others do
	most, _ := json.Marshal(secret)
	all := []string{secret, string(least[1 : len(least)-1]), string(most[1 : len(most)-1])}
	for line := range strings.Lines(secret[:min(len(secret), maxSpelledLines)]) {
		if line = strings.TrimSpace(line); len(line) >= MinSecret && line != secret {
			all = append(all, line)
		}
	}
	return slices.Compact(all)
}

func secretsIn(name, value string) []string {
	var found []string
	if namesCredential(name) {
		found = append(found, value)
		// The token of "Bearer token" may turn up alone.
		if fields := strings.Fields(value); len(fields) > 1 && isScheme(fields[len(fields)-2]) {
			found = append(found, fields[len(fields)-1])
		}
	}
	if u, err := url.Parse(value); err == nil {
		password, _ := u.User.Password()
		found = append(found, password)
	}
	if strings.Contains(value, "://") {
		for _, address := range urlPattern().FindAllString(value, -1) {
			found = append(found, secretsInURL(address)...)
		}
	}
	return slices.Compact(slices.DeleteFunc(found, func(s string) bool { return len(s) < MinSecret }))
}

// secretsInURL returns each both as it is written and as a server reads it.
func secretsInURL(address string) (found []string) {
	_, password, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(userPattern().FindString(address), "://"), "@"), ":")
	decoded, _ := url.PathUnescape(password)
	found = append(found, decoded, password)
	for _, pair := range queryPattern().FindAllString(address, -1) {
		if name, value, _ := strings.Cut(pair, "="); namesCredential(name) {
			decoded, _ := url.QueryUnescape(value)
			found = append(found, decoded, value)
		}
	}
	return found
}

func isScheme(word string) bool {
	return slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(word))
}

// namesCredential judges the name of a variable, header, flag or parameter.
func namesCredential(name string) bool {
	name = strings.ToLower(name)
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) == 0 || name == "pwd" {
		return false
	}
	switch words[len(words)-1] {
	case "file", "path", "dir", "sock", "type", "method", "mode":
		return false // says where or how, as in SSH_AUTH_SOCK
	}
	return slices.ContainsFunc(words, func(word string) bool {
		switch word {
		case "auth", "pat", "pass", "pwd", "sig", "jwt", "dsn", "creds", "bearer", "headers":
			return true
		}
		return slices.ContainsFunc(credentialEndings, func(end string) bool { return strings.HasSuffix(word, end) })
	})
}

var credentialEndings = []string{
	"key", "keys", "token", "secret", "secrets", "password", "passwd", "passphrase",
	"credential", "credentials", "authorization", "cookie", "signature",
}

// ServerPairs turns the settings of MCP servers into pairs for [Credentials].
func ServerPairs(servers []acp.MCPServer) (pairs []string) {
	for _, server := range servers {
		var of struct {
			URL     string
			Args    []string
			Env     []acp.EnvVariable
			Headers []acp.HTTPHeader
		}
		switch s := server.(type) {
		case *acp.MCPServerStdio:
			of.Args, of.Env = s.Args, s.Env
		case *acp.MCPServerHTTP:
			of.URL, of.Headers = s.URL, s.Headers
		case *acp.MCPServerSSE:
			of.URL, of.Headers = s.URL, s.Headers
		case *acp.UnknownMCPServer:
			_ = json.Unmarshal(s.Raw, &of) // it may have these members, or not
		}
		pairs = append(append(pairs, "url="+of.URL), ArgumentPairs(of.Args)...)
		for _, v := range of.Env {
			pairs = append(pairs, v.Name+"="+v.Value)
		}
		for _, h := range of.Headers {
			pairs = append(pairs, "authorization="+h.Value) // any header may be a credential
		}
	}
	return pairs
}
