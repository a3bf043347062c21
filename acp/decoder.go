package acp

import (
	"encoding/json"
	"hash/maphash"
	"sync"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// A decoder is a position in the input, and the memory that the result may
// still take. Assign a copy back to rewind both.
type decoder struct {
	jsonscan.Scanner
	budget int
	recent *stringCache
}

// newDecoder returns a decoder that the caller must release.
func newDecoder(data []byte) decoder {
	return decoder{jsonscan.New(data), len(data) + jsonscan.MaxGrowth, stringCaches.Get().(*stringCache)}
}

func (d *decoder) release() { stringCaches.Put(d.recent) }

// spend is called before n bytes are allocated.
func (d *decoder) spend(n int) error {
	if d.budget -= n; d.budget < 0 {
		return jsonscan.ErrTooLarge
	}
	return nil
}

// string decodes text.
func (d *decoder) string(text jsonscan.Text) (string, error) {
	if err := d.spend(text.MaxLen()); err != nil {
		return "", err
	}
	if text.Len() > maxCachedString {
		return text.String(), nil
	}
	return d.recent.get(text.Bytes()), nil
}

// raw returns a copy of the next value.
func (d *decoder) raw() (json.RawMessage, error) {
	raw := d.Raw()
	size := jsonscan.ValidLen(raw)
	if err := d.spend(size); err != nil {
		return nil, err
	}
	if size == len(raw) {
		return append(json.RawMessage(nil), raw...), nil
	}
	return jsonscan.ValidUTF8(raw), nil
}

// A stringCache saves an allocation for each id, kind or status that a recent
// message had too.
type stringCache [64]string

const maxCachedString = 40

var (
	stringCaches = sync.Pool{New: func() any { return new(stringCache) }}
	stringSeed   = maphash.MakeSeed()
)

func (c *stringCache) get(b []byte) string {
	slot := &c[maphash.Bytes(stringSeed, b)%uint64(len(c))]
	if *slot != string(b) {
		*slot = string(b)
	}
	return *slot
}
