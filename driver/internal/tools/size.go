package tools

import (
	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver/internal/memsize"
)

// fieldSizes is the memory that each field of a call holds. Keeping the sizes
// apart spares a small update from measuring the whole call again.
type fieldSizes [10]int

func sizesOf(u *acp.ToolCallUpdate) fieldSizes {
	return fieldSizes{
		len(u.ToolCallID), memsize.Of(&u.Title), memsize.Of(&u.Name), len(u.Kind), len(u.Status),
		memsize.Of(&u.Content), memsize.Of(&u.Locations), len(u.RawInput), len(u.RawOutput), len(u.Meta),
	}
}

// with returns the sizes after an update whose own sizes are latest.
func (s fieldSizes) with(latest fieldSizes) fieldSizes {
	for field, n := range latest {
		if n > 0 {
			s[field] = n
		}
	}
	return s
}

func (s fieldSizes) total() (n int) {
	for _, size := range s {
		n += size
	}
	return n
}

// resize accounts for u, which has just been applied to c. If their fields add
// up to more than limit, c keeps only u's, and resize reports true. A single
// message is always kept whole.
func (t *Tracker) resize(c *trackedCall, u *acp.ToolCallUpdate, limit int) (cut bool) {
	latest := sizesOf(u)
	c.sizes = c.sizes.with(latest)
	if cut = c.sizes.total() > max(limit, latest.total()+overhead); cut {
		c.lost |= fieldsHeld(&c.ToolCall) &^ fieldsStated(u)
		t.incomplete = c.lost != 0
		status := c.Status
		if c.isOpen() {
			status = acp.ToolPending
		}
		c.ToolCall, c.sizes = acp.ToolCall{Kind: acp.ToolOther, Status: status}, latest
		c.Apply(u)
	}
	t.recount(c)
	return cut
}

func (t *Tracker) recount(c *trackedCall) {
	size := c.sizes.total() + c.commandSize() + overhead
	t.bytes, c.size = t.bytes+size-c.size, size
}
