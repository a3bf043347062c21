package main

import (
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/stubagent/stubtest"
)

func TestQuickStartRunsATurn(t *testing.T) {
	stub := stubtest.New(t, stubagent.Scenario{})
	if err := explain(t.Context(), stub.Command()); err != nil || len(stub.Received(acp.MethodSessionPrompt)) != 1 {
		t.Errorf("error %v after %d prompts", err, len(stub.Received(acp.MethodSessionPrompt)))
	}
}
