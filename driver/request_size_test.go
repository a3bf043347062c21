package driver

import (
	"reflect"
	"strings"
	"testing"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/rpc"
)

func TestARequestCountsByItsMemory(t *testing.T) {
	params := `{"sessionId":"s","command":"c","args":[` + strings.Repeat(`"",`, 999) + `""]}`
	var r rpc.Request
	if _, ok := decodeParams[acp.CreateTerminalRequest](&r, []byte(params)); !ok {
		t.Fatal("the request was refused")
	}
	// Filling the real bound would take 256 MiB.
	if size := reflect.ValueOf(&r).Elem().FieldByName("size").Int(); size < 2*int64(len(params)) {
		t.Errorf("%d bytes of empty arguments count for %d", len(params), size)
	}
}
