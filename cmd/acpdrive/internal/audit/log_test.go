package audit_test

import (
	"testing"
	"testing/synctest"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/audit"
	"github.com/acpdrive/acpdrive/driver"
)

func TestAnOutcomeWaitsUntilItsVerdictHasBeenTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session, call := new(driver.Session), driver.ToolCall{ToolCall: acp.ToolCall{ToolCallID: "t"}}
		order := make(chan string, 2)
		log := &audit.Log{OnVerdict: func(audit.Call, audit.Verdict) { order <- "verdict" }}
		if _, err := log.Watch(nil)(t.Context(), driver.PermissionRequest{Session: session, ToolCall: call}); err != nil {
			t.Fatal(err)
		}
		go func() {
			log.AwaitVerdict(driver.SessionUpdate{Session: session}, "t")
			order <- "outcome"
		}()
		synctest.Wait()
		log.Event(driver.Event{Kind: driver.EventPermission, Session: session, ToolCall: &call})
		synctest.Wait()
		if len(order) != 2 || <-order != "verdict" {
			t.Error("the outcome did not follow the verdict")
		}
	})
}
