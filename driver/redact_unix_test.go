//go:build unix

package driver_test

import (
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/driver"
)

func TestAnAgentsLastWordsHoldNoArgumentsSecretAndNoColour(t *testing.T) {
	_, err := driver.Start(t.Context(), driver.Command{
		Path: "sh", Args: []string{"-c", `printf '\033[31mbad\033[0m %s %s\n' "$1" "$2" >&2; exit 3`, "sh", "--api-key", "hunter2"},
	}, nil)
	if err == nil || !strings.HasSuffix(err.Error(), ": bad --api-key [redacted]") {
		t.Errorf("error = %q", err)
	}
}
