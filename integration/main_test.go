package integration_test

import (
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

func TestMain(m *testing.M) {
	teardown.KeeperMain()
	goleak.VerifyTestMain(m)
}

// eachMode runs a test without a keeper and with one.
func eachMode(t *testing.T, test func(t *testing.T, opts *driver.Options)) {
	t.Run("direct", func(t *testing.T) { test(t, &driver.Options{}) })
	t.Run("keeper", func(t *testing.T) { test(t, &driver.Options{Teardown: teardown.Options{Keeper: true}}) })
}

func openSession(t *testing.T, agent *driver.Agent, cfg driver.SessionConfig) *driver.Session {
	t.Helper()
	session, err := agent.NewSession(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func runTurn(t *testing.T, agent *driver.Agent) (driver.Result, error) {
	t.Helper()
	return openSession(t, agent, driver.SessionConfig{}).Run(t.Context(), driver.Text("go"))
}

func wantSame[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBook) logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: level}))
}
