package integration_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/transport/stdio"
)

func TestAPseudoTerminalsEchoIsDiagnosed(t *testing.T) {
	host, agent, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer agent.Close()
	// Closing the agent's side is what ends a read of the host's.
	_, err = driver.Connect(t.Context(), stdio.NewStream(struct {
		io.Reader
		io.Closer
	}{host, agent}, host, nil), nil)
	if !errors.Is(err, driver.ErrProtocol) || !strings.Contains(err.Error(), "pseudo-terminal") {
		t.Errorf("error = %v", err)
	}
}
