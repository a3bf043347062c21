package redact

import (
	"regexp"
	"strings"
	"sync"
)

// These are compiled on first use: most hosts never record.
var (
	urlPattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`://[^\s"'<>]+`) })
	userPattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^://[^/?#]+@`) })
	queryPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[?&#][\w.-]+=[^&#]+`) })
	// A variable as a shell line or a dump of the environment has it. A value
	// that begins with "$" only refers to another.
	variablePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b([A-Z][A-Z0-9_]*=["']?)[^\s"'$&][^\s"'&]{5,}`)
	})
	headerPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b((?:authorization|x-[\w-]+|api-key): *(?:(?:bearer|basic|token) +)?)[\w+/=.~-]{8,}`)
	})
)

// hideURLs removes the user, and the parameters that are named like
// credentials, from each URL in s.
func hideURLs(s string) string {
	if !strings.Contains(s, "://") {
		return s
	}
	return urlPattern().ReplaceAllStringFunc(s, func(url string) string {
		url = userPattern().ReplaceAllLiteralString(url, "://"+Mark+"@")
		return queryPattern().ReplaceAllStringFunc(url, func(pair string) string {
			if name, _, _ := strings.Cut(pair, "="); namesCredential(name) {
				return name + "=" + Mark
			}
			return pair
		})
	})
}

// hideValues keeps of each match only its first group, if that names a credential.
func hideValues(pattern *regexp.Regexp, s string) string {
	return pattern.ReplaceAllStringFunc(s, func(match string) string {
		if name := pattern.FindStringSubmatch(match)[1]; namesCredential(name) {
			return name + Mark
		}
		return match
	})
}
