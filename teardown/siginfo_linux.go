package teardown

import (
	"encoding/binary"
	"math/bits"
	"reflect"

	"golang.org/x/sys/unix"
)

// childFields returns si_pid and si_status. They lie in a union that x/sys
// declares as a blank field, which reflection can read. It goes by the kernel's
// offsets, since a user's build may select an x/sys that declares it otherwise.
func childFields(info *unix.Siginfo) (pid, status int) {
	const union = 8 + bits.UintSize/8 // after three ints, aligned for a pointer
	word := func(offset uintptr) int {
		var b [4]byte
		for i := range b {
			b[i] = byteAt(reflect.ValueOf(info).Elem(), offset+uintptr(i))
		}
		return int(binary.NativeEndian.Uint32(b[:]))
	}
	return word(union), word(union + 8)
}

// byteAt returns a byte of the memory of a value made of integers.
func byteAt(v reflect.Value, offset uintptr) byte {
	switch t := v.Type(); t.Kind() {
	case reflect.Struct:
		i := t.NumField() - 1
		for t.Field(i).Offset > offset {
			i--
		}
		return byteAt(v.Field(i), offset-t.Field(i).Offset)
	case reflect.Array:
		return byteAt(v.Index(int(offset/t.Elem().Size())), offset%t.Elem().Size())
	}
	if binary.NativeEndian.Uint16([]byte{0, 1}) == 1 {
		offset = v.Type().Size() - 1 - offset
	}
	if v.CanInt() {
		return byte(v.Int() >> (8 * offset))
	}
	return byte(v.Uint() >> (8 * offset))
}
