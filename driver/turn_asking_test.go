package driver_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func TestWaitingForPermissionCanBeLeftOutOfTheTimeout(t *testing.T) {
	for name, c := range map[string]struct {
		excludes, withdrawn bool
		want                time.Duration
	}{
		"counted":   {false, false, time.Minute},
		"left out":  {true, false, time.Minute + time.Hour + 10*time.Second}, // two questions overlap
		"withdrawn": {true, true, time.Minute + 10*time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			playBoth(t, nothing, driver.Options{}, func(t *testing.T, p *puppet) {
				person := func(context.Context, driver.PermissionRequest) (driver.Decision, error) {
					time.Sleep(time.Hour)
					return driver.Allow(), nil
				}
				s := p.session("s", driver.SessionConfig{Permission: person, Timeout: time.Minute, TimeoutExcludesPermission: c.excludes})
				began := time.Now()
				turn, prompt := p.prompt(t.Context(), s)
				time.Sleep(20 * time.Second)
				p.ask(0, "s", allKinds)
				time.Sleep(10 * time.Second)
				if c.withdrawn {
					p.send(`"method":"$/cancel_request","params":{"requestId":0}`)
				} else {
					p.ask(1, "s", allKinds)
				}
				for (<-p.out).Method != acp.MethodSessionCancel {
				}
				same(t, c.want, time.Since(began))
				p.end(prompt, acp.StopCancelled)
				timeout, _ := errors.AsType[*driver.TimeoutError](start(turn.Wait).fails(t))
				same(t, &driver.TimeoutError{Kind: driver.TimeoutTurn, After: time.Minute}, timeout)
				time.Sleep(2 * time.Hour) // for the person
			})
		})
	}
}
