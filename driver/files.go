package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"unicode/utf8"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/rpc"
	"github.com/acpdrive/acpdrive/internal/workspace"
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
	// Check, if set, is asked about each request that is otherwise in order.
	// An error refuses it, and the agent is told the text; an [*acp.Error]
	// keeps its code. Calls run concurrently and may wait; the context ends
	// when the turn is cancelled or the session ends.
	Check func(context.Context, FileRequest) error
	// MaxBytes is the most text in one read or write. A larger file can be
	// read some lines at a time. Zero means 16 MiB.
	MaxBytes int
}

// A FileRequest is the agent's wish to read or write a file.
type FileRequest struct {
	Session *Session
	// Path is the file that would be touched: one of the session's
	// directories, and below it a name with its links and ".." resolved.
	Path  string
	Write bool
	// Content is the text of a write.
	Content string
}

func (f *Files) maxBytes() int { return cmp.Or(max(f.MaxBytes, 0), 16<<20) }

func (f *Files) check(ctx context.Context, r FileRequest, file workspace.File) error {
	if f.Check == nil {
		return nil
	}
	r.Path = file.Path()
	return f.Check(ctx, r)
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
	file, err := s.hosted.files.Locate(asked.Path)
	if err != nil {
		return fileError(acp.CodeInvalidParams, asked.Path, err)
	}
	if err := a.opts.Files.check(ctx, FileRequest{Session: s}, file); err != nil {
		return err
	}
	return a.replyBulky(ctx, r, func() (any, error) {
		text, err := file.Read(ctx, window)
		if errors.Is(err, fs.ErrNotExist) && a.cannotHearOfMissingFiles() {
			err = nil
		}
		return &acp.ReadTextFileResponse{Content: text}, fileError(acp.CodeInternal, asked.Path, err)
	})
}

// cannotHearOfMissingFiles is true of Gemini CLI, which reads each file before
// it creates it. It looks for "Resource not found" in String(error), which for
// any JSON-RPC error is "[object Object]", and gives up. Empty text is the one
// answer after which it writes.
func (a *Agent) cannotHearOfMissingFiles() bool { return a.Info().Name == "gemini-cli" }

func (s *Session) writeFile(ctx context.Context, asked *acp.WriteTextFileRequest) error {
	files := s.agent.opts.Files
	file, err := s.hosted.files.Locate(asked.Path)
	if limit := files.maxBytes(); err == nil && len(asked.Content) > limit {
		err = fmt.Errorf("%w: the limit is %d bytes", workspace.ErrTooLarge, limit)
	}
	if err != nil {
		return fileError(acp.CodeInvalidParams, asked.Path, err)
	}
	if err := files.check(ctx, FileRequest{Session: s, Write: true, Content: asked.Content}, file); err != nil {
		return err
	}
	if err := s.hosted.begin(ctx); err != nil {
		return err
	}
	defer s.hosted.work.Done()
	return fileError(acp.CodeInternal, asked.Path, file.Write(ctx, asked.Content))
}

// fileError names the path as the agent spelled it, and the cause. The code is
// for a cause that has none of its own.
func fileError(code acp.ErrorCode, path string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return &acp.Error{Code: acp.CodeResourceNotFound, Message: fmt.Sprintf("Resource not found: %.1000s", path)}
	}
	for _, refusal := range []error{workspace.ErrOutside, workspace.ErrNotRegular, workspace.ErrNotText, workspace.ErrTooLarge} {
		if errors.Is(err, refusal) {
			code = acp.CodeInvalidParams
		}
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &acp.Error{Code: code, Message: fmt.Sprintf("%.1000q: %v", path, err)}
}
