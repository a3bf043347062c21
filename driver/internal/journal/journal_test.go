package journal

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
)

func TestEveryReaderGetsEachItemUnderItsNumber(t *testing.T) {
	const total = 20000
	j := New[int64](1 << 16)
	var readers sync.WaitGroup
	for start := range int64(8) {
		readers.Go(func() {
			for after := start * 1000; ; {
				items, first, err := j.Read(t.Context(), after)
				if err != nil {
					if !errors.Is(err, io.EOF) || after != total {
						t.Errorf("Read = %v after item %d, want EOF after item %d", err, after, total)
					}
					return
				}
				for i, item := range items {
					if item != first+int64(i) || item <= after {
						t.Errorf("item %d came as number %d, after %d", item, first+int64(i), after)
					}
					after = item
				}
			}
		})
	}
	for n := int64(1); n < total; n++ {
		j.Append(n, 10)
	}
	j.Close(total, 10)
	readers.Wait()
	if n := j.Append(0, 1); n != 0 || j.Last() != total {
		t.Errorf("a closed journal took item %d", n)
	}
}

func TestItKeepsMostOfItsLimitAndNoMore(t *testing.T) {
	const limit = 16000
	j, random, total := New[int](limit), rand.New(rand.NewPCG(1, 2)), 0
	kept := func() (bytes int) {
		for after := int64(0); after < j.Last(); {
			items, first, _ := j.Read(t.Context(), after)
			for _, size := range items {
				bytes += size
			}
			after = first + int64(len(items)) - 1
		}
		return bytes
	}
	for range 2000 {
		size := 1 + random.IntN(200)
		j.Append(size, size)
		if total += size; kept() > limit || kept() < min(total, limit-limit/blockShare) {
			t.Fatalf("it keeps %d of %d bytes, with a limit of %d", kept(), total, limit)
		}
	}
	if j.Append(2*limit, 2*limit); kept() != 2*limit {
		t.Errorf("it keeps %d bytes, want only the item that is over the limit", kept())
	}
}

func TestReadEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, _, err := New[int](1).Read(ctx, 0); !errors.Is(err, context.Canceled) {
		t.Errorf("Read = %v", err)
	}
}
