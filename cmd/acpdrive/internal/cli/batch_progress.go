package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/batch"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/console"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/view"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/plain"
)

const (
	// stderrLines is how much of a failed task's stderr is shown. Its result has more.
	stderrLines = 12
	// maxUnasked bounds the calls that the summary draws on.
	maxUnasked = 10000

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
	// refused counts the tasks in which a tool call was refused, skipped ones too.
	refused int
	// gaveUp counts the tasks that the agent stopped over a refusal.
	gaveUp int
	// wantAuth counts the tasks that failed with ACP's code for a missing login.
	wantAuth int
	unasked  []audit.Call
	// lastStderr is the latest that was shown, which is not worth repeating.
	lastStderr string
}

func startBatchProgress(ctx context.Context, c *console.Console, pool *driver.Pool, work *batch.Batch) *batchProgress {
	p := &batchProgress{
		console: c, pending: len(work.Pending), skipped: work.Skipped, refused: work.SkippedRefused,
		began: time.Now(), stop: make(chan struct{}), counts: map[batch.Status]int{},
	}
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
	if len(r.Refused) > 0 {
		p.refused++
	}
	if errors.Is(r.Err, acp.ErrAuthRequired) {
		p.wantAuth++
	}
	p.unasked = append(p.unasked, r.Unasked[:min(len(r.Unasked), maxUnasked-len(p.unasked))]...)
	why := plain.Strip(cmp.Or(r.Error, string(r.StopReason), "no stop reason"))
	line := console.Line{Mark: string(r.Status) + ": ", MarkStyle: console.Red}
	switch {
	case r.Status == batch.StatusOK && r.Empty:
		if p.empty++; r.Stderr == "" || r.Stderr == p.lastStderr {
			return
		}
		why, line.Mark, line.MarkStyle = "no reply and no tool call", "empty: ", console.Yellow
	case r.Status == batch.StatusOK, r.Status == batch.StatusCancelled:
		return
	case r.Status == batch.StatusStopped && r.EndedTurn(driver.Result{StopReason: r.StopReason}):
		p.gaveUp++
		why, line.MarkStyle = "the agent stopped, because a tool call was refused", console.Yellow
	}
	first, rest, _ := strings.Cut(why, "\n")
	line.Text = plain.Line("task " + r.ID + ": " + first)
	p.console.Note(line)
	// An error that ends the agent quotes its stderr, from before the task too.
	if _, exited := errors.AsType[*driver.ExitError](r.Err); !exited && r.Stderr != "" {
		rest = r.Stderr
	}
	if rest != "" && rest != p.lastStderr {
		p.lastStderr = rest
		p.console.Note(console.Line{Mark: "    ", Text: view.LastLines(rest, stderrLines), TextStyle: console.Dim})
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
func (p *batchProgress) finish(out, permissions string) {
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
		{p.refused, "with a tool call refused"},
	} {
		if part.n > 0 {
			summary += fmt.Sprintf(", %d %s", part.n, part.what)
		}
	}
	if len(p.unasked) > 0 {
		p.console.Note(view.UnaskedLine(p.unasked, permissions))
	}
	if p.empty > 0 {
		p.console.Note(console.Line{Mark: "warning: ", MarkStyle: console.Yellow,
			Text: fmt.Sprintf("%d ok with no reply and no tool call; some agents end a turn so when their model fails", p.empty)})
	}
	p.console.Note(console.Line{Text: fmt.Sprintf("%s (%v); results are in %s", summary, time.Since(p.began).Round(100*time.Millisecond), plain.Line(out))})
}

// exitError returns the error for a batch that ran to its end. It follows finish.
func (p *batchProgress) exitError(failOnRefusal bool) error {
	code, undone := exitFailure, p.pending-p.counts[batch.StatusOK]
	if failOnRefusal && p.refused > 0 && undone == p.gaveUp {
		return &codedError{exitRefused, fmt.Errorf("%d of %d had a tool call refused", p.refused, p.pending+p.skipped)}
	}
	switch undone {
	case 0:
		return nil
	case p.counts[batch.StatusStopped]:
		code = exitStopped
	case p.counts[batch.StatusTimeout]:
		code = exitTimeout
	case p.counts[batch.StatusLimit]:
		code = exitLimit
	}
	if p.wantAuth == p.pending {
		code = exitAuth
	}
	return &codedError{code, fmt.Errorf("%d of %d not ok; run the same command again to retry", undone, p.pending+p.skipped)}
}
