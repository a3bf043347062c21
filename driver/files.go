package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/workspace"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

// Files lets the agent read and write text files through this process, with
// this process's rights. Only regular files in the session's directories are
// served, and no link or ".." leads out of those.
//
// Text passes unchanged; what is not UTF-8 is refused. A write creates missing
// parents, keeps the file's permissions, follows links, and replaces the file
// in one step.
//
// This is not a sandbox: the agent can still open files by itself.
type Files struct {
	// ReadOnly neither offers nor serves writes.
	ReadOnly bool
	// Check, if set, is asked about each request whose path leads inside.
	// An error refuses it, and the agent is told the text; an [*acp.Error]
	// keeps its code. Calls run concurrently and may wait; the context ends
	// when the turn is cancelled or the session ends. If a link is put into
	// the path meanwhile, the request fails.
	Check func(context.Context, FileRequest) error
	// MaxBytes is the most text in one read or write. A larger file can be
	// read some lines at a time. Zero means 16 MiB.
	MaxBytes int
}

// A FileRequest is the agent's wish to read or write a file.
type FileRequest struct {
	_ [0]func() // not comparable, so that it may gain any kind of field

	Session *Session
	// Path is the file that would be touched: one of the session's
	// directories, and below it a name with its links and ".." resolved.
	Path  string
	Write bool
	// Content is the text of a write.
	Content string
}

func (f *Files) maxBytes() int { return cmp.Or(max(f.MaxBytes, 0), 16<<20) }

// checkFile returns the file that r's path leads to, if Check has no objection.
func (s *Session) checkFile(ctx context.Context, r FileRequest) (workspace.File, error) {
	file, err := s.hosted.files.Locate(r.Path)
	if check := s.agent.opts.Files.Check; err == nil && check != nil {
		r.Session, r.Path = s, file.Path()
		return file, check(ctx, r)
	}
	return file, fileError(r.Path, err)
}

func (a *Agent) serveFiles(r *rpc.Request, params []byte) bool {
	switch r.Method {
	case acp.MethodFSReadTextFile:
		if asked, ok := decodeParams[acp.ReadTextFileRequest](r, params); ok {
			a.host(r, asked.SessionID, endsWithTurn, func(ctx context.Context, s *Session) (any, error) {
				return nil, s.readFile(ctx, r, asked)
			})
		}
	case acp.MethodFSWriteTextFile:
		if a.opts.Files.ReadOnly {
			r.Reply(nil, &acp.Error{Code: acp.CodeMethodNotFound, Message: "files are read-only"})
		} else if !utf8.Valid(params) { // decoding would replace the bytes
			r.Reply(nil, invalidParams(workspace.ErrNotText.Error()))
		} else if asked, ok := decodeParams[acp.WriteTextFileRequest](r, params); ok {
			a.host(r, asked.SessionID, endsWithTurn, func(ctx context.Context, s *Session) (any, error) {
				return &acp.WriteTextFileResponse{}, s.writeFile(ctx, asked)
			})
		}
	default:
		return false
	}
	return true
}

func (s *Session) readFile(ctx context.Context, r *rpc.Request, asked *acp.ReadTextFileRequest) error {
	a := s.agent
	window := workspace.Window{Lines: workspace.All, MaxBytes: a.opts.Files.maxBytes()}
	if asked.Line != nil && *asked.Line != 0 { // the schema allows a line 0
		window.Skip = max(*asked.Line, 0) - 1
	}
	if asked.Limit != nil {
		window.Lines = *asked.Limit
	}
	if window.Skip < 0 || window.Lines < 0 {
		return invalidParams("line and limit must not be negative")
	}
	read := func() (string, error) { return s.hosted.files.Read(ctx, asked.Path, window) }
	if a.opts.Files.Check != nil {
		file, err := s.checkFile(ctx, FileRequest{Path: asked.Path})
		if err != nil {
			return err
		}
		read = func() (string, error) { return file.Read(ctx, window) }
	}
	return a.replyBulky(ctx, r, func() (any, error) {
		text, err := read()
		if errors.Is(err, fs.ErrNotExist) && a.cannotHearOfMissingFiles() {
			err = nil
		}
		return &acp.ReadTextFileResponse{Content: text}, fileError(asked.Path, err)
	})
}

// cannotHearOfMissingFiles is true of Gemini CLI, which reads each file before
// it creates it. It looks for "Resource not found" in String(error), which for
// any JSON-RPC error is "[object Object]", and gives up. Empty text is the one
// answer after which it writes.
func (a *Agent) cannotHearOfMissingFiles() bool { return a.Info().Name == "gemini-cli" }

func (s *Session) writeFile(ctx context.Context, asked *acp.WriteTextFileRequest) error {
	if limit := s.agent.opts.Files.maxBytes(); len(asked.Content) > limit {
		return fileError(asked.Path, fmt.Errorf("%w: the limit is %d bytes", workspace.ErrTooLarge, limit))
	}
	file, err := s.checkFile(ctx, FileRequest{Path: asked.Path, Write: true, Content: asked.Content})
	if err != nil {
		return err
	}
	if err := s.hosted.begin(ctx); err != nil {
		return err
	}
	defer s.hosted.work.Done()
	return fileError(asked.Path, file.Write(ctx, asked.Content))
}

// fileError names the path as the agent spelled it, and the cause.
func fileError(path string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return &acp.Error{Code: acp.CodeResourceNotFound, Message: fmt.Sprintf("Resource not found: %.1000s", path)}
	}
	code := acp.CodeInternal
	if _, refused := errors.AsType[workspace.Refusal](err); refused {
		code = acp.CodeInvalidParams
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &acp.Error{Code: code, Message: fmt.Sprintf("%.1000q: %v", path, err)}
}
