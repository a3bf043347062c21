package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/workspace"
)

// ReadFile checks a request to read. The builder does the reading.
func (h *Host) ReadFile(ctx context.Context, asked *acp.ReadTextFileRequest) (Builder, error) {
	window := workspace.Window{Lines: workspace.All, MaxBytes: h.cfg.MaxFileBytes}
	if asked.Line != nil && *asked.Line != 0 { // the schema allows a line 0
		window.Skip = max(*asked.Line, 0) - 1
	}
	if asked.Limit != nil {
		window.Lines = *asked.Limit
	}
	if window.Skip < 0 || window.Lines < 0 {
		return nil, invalidParams("line and limit must not be negative")
	}
	path, err := h.local(asked.Path)
	if err != nil {
		return nil, fileError(asked.Path, err)
	}
	read := func() (string, error) { return h.files.Read(ctx, path, window) }
	if h.cfg.Check != nil {
		file, err := h.files.Locate(path)
		if err != nil {
			return nil, fileError(asked.Path, err)
		}
		if err := h.cfg.Check(ctx, file.Path(), false, ""); err != nil {
			return nil, err
		}
		read = func() (string, error) { return file.Read(ctx, window) }
	}
	return func() (any, error) {
		text, err := read()
		if errors.Is(err, fs.ErrNotExist) && h.cfg.MissingIsEmpty {
			err = nil
		}
		return &acp.ReadTextFileResponse{Content: text}, fileError(asked.Path, err)
	}, nil
}

// WriteFile serves a request to write, after the earlier ones for the same file.
func (h *Host) WriteFile(ctx context.Context, asked *acp.WriteTextFileRequest, place *Place) error {
	if limit := h.cfg.MaxFileBytes; len(asked.Content) > limit {
		return fileError(asked.Path, fmt.Errorf("%w: the limit is %d bytes", workspace.ErrTooLarge, limit))
	}
	path, err := h.local(asked.Path)
	if err != nil {
		return fileError(asked.Path, err)
	}
	file, err := h.files.Locate(path)
	if err != nil {
		return fileError(asked.Path, err)
	}
	place.setFile(file.Target())
	if h.cfg.Check != nil {
		if err := h.cfg.Check(ctx, file.Path(), true, asked.Content); err != nil {
			return err
		}
	}
	if err := place.wait(ctx); err != nil {
		return err
	}
	if err := h.begin(ctx); err != nil {
		return err
	}
	defer h.work.Done()
	return fileError(asked.Path, file.Write(ctx, asked.Content))
}

// local returns our path for one of the agent's.
func (h *Host) local(path string) (string, error) {
	if h.cfg.Mounts == nil {
		return path, nil
	}
	return h.cfg.Mounts.Local(path)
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
