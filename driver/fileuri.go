package driver

import (
	"net/url"
	"strings"
)

// fileURI spells an absolute path as RFC 8089 does. On Windows, the server of a
// UNC path is the URI's host.
func fileURI(path string, windows bool) string {
	uri := url.URL{Scheme: "file", Path: path}
	if windows {
		path = strings.ReplaceAll(path, `\`, "/")
		if rest, ok := strings.CutPrefix(path, "//?/UNC/"); ok {
			path = "//" + rest
		}
		path = strings.TrimPrefix(path, "//?/")
		if rest, ok := strings.CutPrefix(path, "//"); ok {
			uri.Host, path, _ = strings.Cut(rest, "/")
		}
		uri.Path = "/" + path
	}
	return uri.String()
}
