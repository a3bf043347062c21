package teardown

import (
	"os"
	"testing"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"github.com/acpdrive/acpdrive/teardown/internal/receipt"
)

func TestReceiptWithALabelStaysReadable(t *testing.T) {
	text, err := os.ReadFile("testdata/receipt-v1-label.json")
	if err != nil {
		t.Fatal(err)
	}
	d, err := receipt.Parse(text, v1Tree)
	if host := (proc.Identity{PID: 4090, Start: 91100, Unique: 51990}); err != nil || d.Label != "job 7" || d.Host != host || d.Boot != receipt.UnknownBoot {
		t.Errorf("got %+v, %v", d, err)
	}
}
