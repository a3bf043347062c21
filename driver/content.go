package driver

import (
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/mounts"
)

// maxAttachment keeps a file, once encoded, within what agents take in one message.
const maxAttachment = 20 << 20

// Text returns a block of text for a prompt.
func Text(text string) acp.ContentBlock { return &acp.TextContent{Text: text} }

// Attach returns a file as a block for a prompt, in the richest form that the
// agent takes: an image or audio, going by its extension, or else an embedded
// resource. If the agent takes none of those, or the file is over 20 MiB, the
// block is a link to the file, which every agent takes.
//
// The path is this machine's. A [Remote] agent is told its own path for the file. If
// no mount holds the file, it cannot be linked to, and the error is [ErrUnsupported].
func (a *Agent) Attach(path string) (acp.ContentBlock, error) {
	block, err := attach(path, a.Capabilities(), a.mounts)
	if err != nil {
		return nil, fmt.Errorf("attach: %w", err)
	}
	return block, nil
}

func attach(path string, offers Capabilities, table *mounts.Table) (acp.ContentBlock, error) {
	path, err := absolute(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	uri, shared := attachmentURI(path, table)
	kind, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(path)), ";")
	image := offers.Images && strings.HasPrefix(kind, "image/") && kind != "image/svg+xml"
	audio := offers.Audio && strings.HasPrefix(kind, "audio/")
	if info.Size() > maxAttachment || !image && !audio && !offers.EmbeddedResources {
		if !shared {
			return nil, fmt.Errorf("%w: the agent takes %s only as a link, and it is %w", ErrUnsupported, path, mounts.ErrOutside)
		}
		return &acp.ResourceLink{URI: uri, Name: info.Name(), MIMEType: kind, Size: new(info.Size())}, nil
	}
	data, err := os.ReadFile(path)
	switch encode := base64.StdEncoding.EncodeToString; {
	case err != nil:
		return nil, err
	case image:
		return &acp.ImageContent{Data: encode(data), MIMEType: kind, URI: uri}, nil
	case audio:
		return &acp.AudioContent{Data: encode(data), MIMEType: kind}, nil
	case utf8.Valid(data):
		// No MIME type: systems' tables call a TypeScript file a video.
		return &acp.EmbeddedResource{Resource: &acp.TextResourceContents{URI: uri, Text: string(data)}}, nil
	default:
		return &acp.EmbeddedResource{Resource: &acp.BlobResourceContents{URI: uri, MIMEType: kind, Blob: encode(data)}}, nil
	}
}

func checkPrompt(prompt []acp.ContentBlock, offers Capabilities) error {
	for _, block := range prompt {
		switch block.(type) {
		case nil:
			return errors.New("a block of the prompt is nil")
		case *acp.ImageContent:
			if !offers.Images {
				return unsupported("images in prompts")
			}
		case *acp.AudioContent:
			if !offers.Audio {
				return unsupported("audio in prompts")
			}
		case *acp.EmbeddedResource:
			if !offers.EmbeddedResources {
				return unsupported("embedded resources in prompts")
			}
		}
	}
	return nil
}
