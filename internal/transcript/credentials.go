package transcript

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// minSecret is the length below which a value is too likely to be ordinary
// text ("1", "true") to be searched for everywhere.
const minSecret = 6

// Credentials picks from NAME=value pairs what [Writer.Secrets] should hide:
// the values of variables named like credentials, and passwords in URLs.
func Credentials(environ []string) []string {
	var found []string
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		found = append(found, secretsIn(name, value)...)
	}
	return found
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
	return slices.DeleteFunc(found, func(s string) bool { return len(s) < minSecret })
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
