package redact_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/acpdrive/acpdrive/internal/redact"
)

func TestCredentialsPicksSecretsFromAnEnvironment(t *testing.T) {
	got := redact.Credentials([]string{
		"PATH=/usr/local/bin", "PWD=/home/someone", "SSH_AUTH_SOCK=/run/agent", "USE_KEY=1", "MAX_TOKENS=1000000",
		"GIT_AUTHOR_NAME=Somebody", "GEMINI_API_KEY=first-1", "PGPASSWORD=second=2", "DATABASE_URL=postgres://u:third-3@db/x",
	})
	if diff := cmp.Diff([]string{"first-1", "second=2", "third-3"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
