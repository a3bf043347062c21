package teardown

import (
	"encoding/binary"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestBytesAreFoundHoweverTheStructIsDeclared(t *testing.T) {
	value := struct {
		A int32
		B [2]struct{ C, D uint16 }
		E [4]byte
	}{-2, [2]struct{ C, D uint16 }{{0x102, 0x304}, {0x506, 0x708}}, [4]byte{9, 10, 11, 12}}
	want, err := binary.Append(nil, binary.NativeEndian, value)
	if err != nil {
		t.Fatal(err)
	}
	got := make([]byte, len(want))
	for i := range got {
		got[i] = byteAt(reflect.ValueOf(value), uintptr(i))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
