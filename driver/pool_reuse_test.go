package driver_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

func puppetPool(t *testing.T, cfg driver.PoolConfig) (*driver.Pool, *driver.Lease, *puppet) {
	p := newPuppet(t)
	var dialled atomic.Bool
	pool, err := driver.NewDialPool(func(context.Context) (driver.Conn, error) {
		if dialled.Swap(true) {
			return nil, errors.New("only one")
		}
		return p, nil
	}, cfg)
	if err != nil {
		t.Fatal(err)
	}
	acquiring := start(func() (*driver.Lease, error) { return pool.Acquire(t.Context()) })
	p.answer(acp.MethodInitialize, `{"protocolVersion":1,`+everything+`}`)
	lease := acquiring.must(t)
	p.agent = lease.Agent()
	return pool, lease, p
}

func TestPoolDoesNotReuseAnAgentWithACallUnanswered(t *testing.T) {
	for name, task := range map[string]func(*testing.T, *puppet){
		"session/close timed out": func(t *testing.T, p *puppet) {
			wantErr(t, p.session("s", driver.SessionConfig{}).Close(t.Context()), context.DeadlineExceeded)
			p.expect(acp.MethodSessionClose)
		},
		"session/new under way": func(_ *testing.T, p *puppet) {
			p.open(driver.SessionConfig{})
			p.expect(acp.MethodSessionNew)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool, lease, p := puppetPool(t, driver.PoolConfig{MaxUses: 2})
				defer pool.Close()
				task(t, p)
				lease.Release()
				if synctest.Wait(); len(p.out) > 0 {
					p.refuse(p.expect("_acpdrive/ping"), acp.CodeMethodNotFound)
				}
				same(t, 0, pool.Stats().Idle)
			})
		})
	}
}

func TestPoolReusesAnAgentThatAnsweredACancelledCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, lease, p := puppetPool(t, driver.PoolConfig{MaxUses: 2})
		defer pool.Close()
		ctx, cancel := context.WithCancel(t.Context())
		call := begin(func() error { return p.agent.Call(ctx, "_slow", nil, nil) })
		request := p.expect("_slow")
		cancel()
		_ = call.fails(t, context.Canceled)
		p.expect(acp.MethodCancelRequest)
		p.refuse(request, acp.CodeRequestCancelled)

		lease.Release()
		p.refuse(p.expect("_acpdrive/ping"), acp.CodeMethodNotFound)
		same(t, 1, pool.Stats().Idle)
	})
}
