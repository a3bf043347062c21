package cli

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/internal/plain"
)

// logHandler shows warnings as lines for people. It never blocks: the driver
// logs from the goroutines that read and end an agent.
type logHandler struct {
	console *console.Console
	prefix  string
	attrs   []slog.Attr
}

func (h *logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &logHandler{h.console, h.prefix, slices.Concat(h.attrs, attrs)}
}

func (h *logHandler) WithGroup(string) slog.Handler { return h }

func (h *logHandler) Handle(_ context.Context, r slog.Record) error {
	var details []string
	r = r.Clone()
	r.AddAttrs(h.attrs...)
	for attr := range r.Attrs {
		switch value := attr.Value.Resolve(); {
		case value.Equal(slog.BoolValue(true)):
			details = append(details, attr.Key)
		case value.Kind() != slog.KindBool && value.String() != "":
			details = append(details, attr.Key+": "+value.String())
		}
	}
	if len(details) > 0 {
		r.Message += " (" + strings.Join(details, ", ") + ")"
	}
	h.console.Note(console.Line{Mark: h.prefix + "warning: ", MarkStyle: console.Yellow, Text: plain.Line(r.Message)})
	return nil
}
