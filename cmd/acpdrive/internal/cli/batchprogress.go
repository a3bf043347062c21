package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/batch"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

const (
	barWidth = 20
	// barInterval spaces the redraws, so that their cost does not grow with the
	// number of tasks.
	barInterval = 200 * time.Millisecond
)

// batchProgress counts a batch's results, and shows them to people.
type batchProgress struct {
	console          *console.Console
	pending, skipped int
	began            time.Time
	stop             chan struct{}
	drawing          sync.WaitGroup

	mu     sync.Mutex
	ended  int
	empty  int // of those that are ok
	counts map[batch.Status]int
}

func startBatchProgress(ctx context.Context, c *console.Console, pool *driver.Pool, pending, skipped int) *batchProgress {
	p := &batchProgress{console: c, pending: pending, skipped: skipped, began: time.Now(), stop: make(chan struct{}), counts: map[batch.Status]int{}}
	if !c.Live() {
		return p
	}
	p.drawing.Go(func() {
		defer c.SetStatus()
		for tick := time.Tick(barInterval); ; {
			c.SetStatus(p.bar(pool.Stats().Leased, ctx.Err() != nil))
			select {
			case <-tick:
			case <-p.stop:
				return
			}
		}
	})
	return p
}

// add counts a result, and tells of it if it is a failure.
func (p *batchProgress) add(r batch.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended++
	p.counts[r.Status]++
	switch r.Status {
	case batch.StatusCancelled:
	case batch.StatusOK:
		if r.Empty {
			p.empty++
		}
	default:
		why, _, _ := strings.Cut(plain.Strip(cmp.Or(r.Error, string(r.StopReason), "no stop reason")), "\n")
		p.console.Note(console.Line{Mark: string(r.Status) + ": ", MarkStyle: console.Red, Text: plain.Line("task " + r.ID + ": " + why)})
	}
}

func (p *batchProgress) failed() int {
	return p.ended - p.counts[batch.StatusOK] - p.counts[batch.StatusCancelled]
}

func (p *batchProgress) bar(running int, leaving bool) console.Line {
	p.mu.Lock()
	defer p.mu.Unlock()
	done, total, spent := p.skipped+p.ended, p.skipped+p.pending, time.Since(p.began)
	parts := []string{fmt.Sprintf("%d/%d", done, total)}
	if failed := p.failed(); failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", failed))
	}
	switch {
	case leaving:
		parts = append(parts, "cancelling (Ctrl-C again kills)")
	case done == total:
		parts = append(parts, "ending the agents")
	default:
		parts = append(parts, fmt.Sprintf("%d running", running), spent.Truncate(time.Second).String())
		if p.ended > 0 {
			left := spent / time.Duration(p.ended) * time.Duration(total-done)
			parts = append(parts, left.Round(time.Second).String()+" left")
		}
	}
	filled := barWidth * done / max(total, 1)
	return console.Line{Mark: strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled) + " ", MarkStyle: console.Cyan, Text: strings.Join(parts, ", ")}
}

// finish takes the bar away and writes the summary. It follows the last add.
func (p *batchProgress) finish(out string) {
	close(p.stop)
	p.drawing.Wait()
	summary := fmt.Sprintf("%d ok", p.counts[batch.StatusOK])
	for _, part := range []struct {
		n    int
		what string
	}{
		{p.failed(), "failed"},
		{p.counts[batch.StatusCancelled], "cancelled"},
		{p.pending - p.ended, "left undone"},
		{p.skipped, "skipped as already ok"},
	} {
		if part.n > 0 {
			summary += fmt.Sprintf(", %d %s", part.n, part.what)
		}
	}
	if p.empty > 0 {
		p.console.Note(console.Line{Mark: "warning: ", MarkStyle: console.Yellow,
			Text: fmt.Sprintf("%d ok with no reply and no tool call; some agents end a turn so when their model fails", p.empty)})
	}
	p.console.Note(console.Line{Text: fmt.Sprintf("%s (%v); results are in %s", summary, time.Since(p.began).Round(100*time.Millisecond), plain.Line(out))})
}

// verdict returns the error for a batch that ran to its end. It follows finish.
func (p *batchProgress) verdict() error {
	code, undone := exitFailure, p.pending-p.counts[batch.StatusOK]
	switch undone {
	case 0:
		return nil
	case p.counts[batch.StatusStopped]:
		code = exitStopped
	case p.counts[batch.StatusTimeout]:
		code = exitTimeout
	}
	return &codedError{code, fmt.Errorf("%d of %d not ok; run the same command again to retry", undone, p.pending+p.skipped)}
}
