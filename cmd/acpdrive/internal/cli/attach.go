package cli

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

// maxPipedAttachment is what agents take in one message. A larger file is sent
// as a link, which a pipe cannot be.
const maxPipedAttachment = 20 << 20

// An attachment is a file to send with a prompt, or what a pipe held.
type attachment struct {
	path  string
	piped []byte // nil for a file
}

// openAttachment checks a file, or reads a pipe to its end. "-" is stdin.
func (a *app) openAttachment(path string) (attachment, error) {
	info, err := os.Stat(path)
	stdin, _ := os.Stdin.Stat()
	at := attachment{path: path}
	switch {
	case path == "-" || err == nil && !info.Mode().IsRegular() && os.SameFile(info, stdin):
		at.path = "stdin"
		at.piped, err = a.readStdin(maxPipedAttachment)
	case err != nil:
	case info.Mode()&fs.ModeNamedPipe != 0:
		at.piped, err = untilDone(a.ctx, func() ([]byte, error) { return userfile.ReadBytes(path, maxPipedAttachment) })
	case !info.Mode().IsRegular():
		return at, usagef("--attach: %q is not a regular file or a pipe", path)
	default:
		var file *os.File
		if file, err = os.Open(path); err == nil {
			err = file.Close()
		}
	}
	if err == nil && at.piped != nil && len(at.piped) == 0 {
		a.warnf("--attach: %s was empty", at.path)
	}
	return at, pathError("--attach", path, err)
}

// imageSignatures tell an image that has no file name to go by.
var imageSignatures = map[string]string{"\x89PNG\r\n": "image/png", "\xff\xd8\xff": "image/jpeg", "GIF87a": "image/gif", "GIF89a": "image/gif"}

// block returns the attachment in the richest form that agent takes.
func (at attachment) block(agent *driver.Agent) (acp.ContentBlock, error) {
	if at.piped == nil {
		return agent.Attach(at.path)
	}
	offers, uri := agent.Capabilities(), "pipe:///"+url.PathEscape(filepath.Base(at.path))
	for signature, kind := range imageSignatures {
		if offers.Images && bytes.HasPrefix(at.piped, []byte(signature)) {
			return &acp.ImageContent{Data: base64.StdEncoding.EncodeToString(at.piped), MIMEType: kind}, nil
		}
	}
	switch text, err := userfile.Text(at.piped); {
	case err == nil && offers.EmbeddedResources:
		return &acp.EmbeddedResource{Resource: &acp.TextResourceContents{URI: uri, Text: text}}, nil
	case err == nil:
		return driver.Text("\n\n" + text), nil
	case offers.EmbeddedResources:
		return &acp.EmbeddedResource{Resource: &acp.BlobResourceContents{URI: uri, Blob: base64.StdEncoding.EncodeToString(at.piped)}}, nil
	}
	return nil, fmt.Errorf("attach %s: it is not text, and the agent takes other data only as a link; give a file (%w)", at.path, driver.ErrUnsupported)
}

// attachmentBlocks returns the blocks that follow a prompt.
func (l *launch) attachmentBlocks(agent *driver.Agent) (blocks []acp.ContentBlock, err error) {
	for _, at := range l.attachments {
		block, err := at.block(agent)
		if err != nil {
			return nil, &codedError{exitUsage, err}
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}
