package driver

import (
	"net/url"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/acpdrive/acpdrive/driver/internal/mounts"
)

// attachmentURI returns the agent's name for a file of ours, and whether the agent
// can open it. table is nil unless the agent is remote.
func attachmentURI(path string, table *mounts.Table) (uri string, shared bool) {
	if table == nil {
		return fileURI(path, runtime.GOOS == "windows"), true
	}
	if remote, err := table.Remote(path); err == nil {
		return fileURI(remote, false), true
	}
	// With our path in a file URI, the agent would open a file of its own.
	return "attachment:///" + url.PathEscape(filepath.Base(path)), false
}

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
