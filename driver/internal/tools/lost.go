package tools

import (
	"hash/maphash"

	"github.com/acpdrive/acpdrive/acp"
)

// This file remembers what the limits have dropped from open calls, so that no
// call is judged on a part of what the agent said about it.

// A fieldSet is a set of the fields that a policy may go by.
type fieldSet uint8

const allFields fieldSet = 1<<5 - 1

func setOf(title, kind, content, locations, input bool) (s fieldSet) {
	for i, has := range [...]bool{title, kind, content, locations, input} {
		if has {
			s |= 1 << i
		}
	}
	return s
}

func fieldsStated(u *acp.ToolCallUpdate) fieldSet {
	return setOf(u.Title != nil, u.Kind != "", u.Content != nil, u.Locations != nil, u.RawInput != nil)
}

func fieldsHeld(c *acp.ToolCall) fieldSet {
	return setOf(c.Title != "", c.Kind != acp.ToolOther, len(c.Content) > 0, len(c.Locations) > 0, len(c.RawInput) > 0)
}

// maxForgotten bounds the calls that a turn's forgotten can name.
const maxForgotten = 4096

// forgotten has the fields of the open calls that were dropped whole.
type forgotten struct {
	byHash  map[uint64]fieldSet // an id can be large
	unnamed bool                // there are others
}

var keySeed = maphash.MakeSeed()

func (f *forgotten) add(c *trackedCall) {
	if len(f.byHash) >= maxForgotten {
		f.unnamed = true
		return
	}
	if f.byHash == nil {
		f.byHash = map[uint64]fieldSet{}
	}
	f.byHash[maphash.Comparable(keySeed, c.key())] = c.lost | fieldsHeld(&c.ToolCall)
}

func (f *forgotten) fields(key toolKey) fieldSet {
	if f.unnamed {
		return allFields
	}
	return f.byHash[maphash.Comparable(keySeed, key)]
}

// Miss notes that a message about some call was too large to read.
func (t *Tracker) Miss() {
	t.forgotten.unnamed = true
	for _, c := range t.order {
		c.lost = allFields
	}
}

// Incomplete reports whether the call that Merge last returned may lack a title,
// kind, content, locations or input that the agent gave it.
func (t *Tracker) Incomplete() bool { return t.incomplete }
