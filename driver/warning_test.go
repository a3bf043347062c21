package driver_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
)

// warnedOf returns options whose OnEvent notes each warning.
func warnedOf(warnings *[]driver.Warning) driver.Options {
	return driver.Options{Files: &driver.Files{}, OnEvent: func(e driver.Event) {
		if e.Kind == driver.EventWarning {
			*warnings = append(*warnings, *e.Warning)
		}
	}}
}

func TestWhatIsDroppedOrRefusedIsWarnedOfOnceAndCounted(t *testing.T) {
	for members, want := range map[string]struct {
		kind     driver.WarningKind
		cause    string
		mayReply bool // it may have been the turn's reply
	}{
		`"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk"}}`: {driver.WarningUndecoded, "content", true},
		`"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"usage_update"}}`:        {driver.WarningUndecoded, "usage_update", false},
		`"method":"session/update","params":{"session_id":"s","update":{}}`:                                     {driver.WarningUndecoded, "sessionId", true},
		`"method":"session/update","params":{"sessionId":"other","update":{"sessionUpdate":"x"}}`:               {driver.WarningUnknownSession, "other", true},
		`"method":"session/updates","params":{}`:                                                                {driver.WarningUnknownMethod, "session/updates", true},
		`"id":1,"method":"fs/readTextFile"`:                                                                     {driver.WarningUnknownMethod, "fs/readTextFile", false},
		`"method":"fs/read_text_file"`:                                                                          {driver.WarningMalformed, "fs/read_text_file", false},
		`"method":"$/cancel_request","params":7`:                                                                {driver.WarningUndecoded, "CancelRequest", false},
		`"id":41,"result":{}`:                                                                                   {driver.WarningUnknownID, `"id":41`, false},
		`"id":1,"result":{}`:                                                                                    {driver.WarningUnknownID, `"id":1`, false},
		`"id":1,"method":7`:                                                                                     {driver.WarningMalformed, "method", true},
		`"id":1,"method":"session/request_permission","params":{"sessionId":"s"}`:                               {driver.WarningRefused, "toolCall", false},
		`"id":1,"method":"terminal/create"`:                                                                     {driver.WarningRefused, "did not offer", false},
		`"id":1,"method":"fs/read_text_file","params":{"sessionId":"s","path":"relative.txt"}`:                  {driver.WarningRefused, "relative.txt", false},
		`"id":1,"method":"session/request_permission","params":{"sessionId":"child-7","toolCall":{"toolCallId":"t"},"options":[]}`: {driver.WarningUnknownSession, "child-7", false},
	} {
		t.Run(members, func(t *testing.T) {
			var got []driver.Warning
			inTurn(t, warnedOf(&got), func(t *testing.T, p *puppet, turn *driver.Turn) {
				for range 3 {
					p.lines(`{"jsonrpc":"2.0",` + members + `}`)
				}
				p.lines(endFrame)
				same(t, !want.mayReply, start(turn.Wait).must(t).Empty)
				if log := p.logged(); strings.Count(log, "WARN") != 1 {
					t.Errorf("the log is %q, want one warning", log)
				}
			})
			if len(got) != 2 || got[0].Kind != want.kind || !strings.Contains(got[0].Detail, want.cause) || got[1].Kind != want.kind || got[1].Repeats != 2 {
				t.Errorf("warnings %+v, want %+v and a count of 2", got, want)
			}
		})
	}
}

func TestWhatIsExpectedIsNotWarnedOf(t *testing.T) {
	withoutSchema(t)
	var got []driver.Warning
	opts := warnedOf(&got)
	opts.Files.Check = func(_ context.Context, r driver.FileRequest) error {
		if r.Write {
			return errors.New("the caller knows")
		}
		return nil
	}
	play(t, nothing, opts, func(t *testing.T, p *puppet) {
		dir := p.session("s", driver.SessionConfig{Dir: t.TempDir()}).Dir()
		ctx, cancel := context.WithCancel(t.Context())
		begin(func() error { return p.agent.Call(ctx, "_vendor/slow", nil, nil) })
		slow := p.next()
		cancel()
		p.expect(acp.MethodCancelRequest)
		p.reply(slow, `{}`)
		p.send(`"method":"_vendor/ping"`)
		p.lines(`{"jsonrpc":"2.0","method":"auth/status_update"}`)
		p.send(`"id":1,"method":"_vendor/ask"`)
		p.send(`"id":2,"method":"fs/read_text_file","params":{"sessionId":"s","path":%q}`, dir+"/missing")
		p.send(`"id":3,"method":"fs/write_text_file","params":{"sessionId":"s","path":%q,"content":""}`, dir+"/new")
		for _, want := range []error{acp.ErrMethodNotFound, acp.ErrResourceNotFound, acp.ErrInternal} {
			wantErr(t, p.next().Error, want)
		}
	})
	if len(got) > 0 {
		t.Errorf("warnings %+v", got)
	}
}

func TestWarningsAreBoundedAndBeginAgain(t *testing.T) {
	var got []driver.Warning
	play(t, nothing, warnedOf(&got), func(t *testing.T, p *puppet) {
		for i := range 150 {
			p.lines(fmt.Sprint("line ", i))
		}
		same(t, 100, len(got))
		time.Sleep(10 * time.Minute)
		p.lines("line 0")
		same(t, 50, got[100].Repeats)
		same(t, "line 0", got[101].Detail)
	})
}

func TestAWarningIsOneShortLineWithoutSecretsAndNeedsNoLogger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []driver.Warning
		p, opts := newPuppet(t), warnedOf(&got)
		connect := start(func() (*driver.Agent, error) { return driver.Connect(t.Context(), p, &opts) })
		p.answer(acp.MethodInitialize, `{"protocolVersion":1}`)
		p.agent = connect.must(t)
		defer p.agent.Close()
		secret := strings.Repeat("hunter2", 100)
		p.session("s", driver.SessionConfig{MCPServers: []acp.MCPServer{&acp.MCPServerStdio{Name: "m", Command: "m", Env: []acp.EnvVariable{{Name: "API_KEY", Value: secret}}}}})
		p.lines("key \x1b[1m" + secret + strings.Repeat(" and more", 1000))
		if len(got) != 1 || len(got[0].Detail) > 500 || strings.Contains(got[0].Detail, "hunter") || strings.Contains(got[0].Detail, "\x1b") {
			t.Errorf("warnings %+v", got)
		}
	})
}
