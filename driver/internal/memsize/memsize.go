// Package memsize estimates the memory that a decoded message holds. A list of
// small items can hold many times its size on the wire.
package memsize

import "reflect"

// Of returns the bytes that *p refers to, not counting *p itself. Memory that
// is referred to twice counts twice. The value must have no cycle.
func Of[T any](p *T) int { return beyond(reflect.ValueOf(p).Elem()) }

func beyond(v reflect.Value) (n int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Interface:
		return beyond(v.Elem())
	case reflect.Pointer:
		if !v.IsNil() {
			return int(v.Type().Elem().Size()) + beyond(v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			n += beyond(v.Field(i))
		}
	case reflect.Slice:
		if v.Cap() == 0 {
			return 0
		}
		item := v.Type().Elem()
		if item.Kind() == reflect.Uint8 {
			return v.Cap()
		}
		for i := range v.Len() {
			n += beyond(v.Index(i))
		}
		return n + v.Cap()*int(item.Size())
	case reflect.Map:
		if v.IsNil() {
			return 0
		}
		for entry := v.MapRange(); entry.Next(); {
			n += beyond(entry.Key()) + beyond(entry.Value())
		}
		// A map has up to twice the slots that it uses, and at least eight.
		return n + max(8, 2*v.Len())*int(v.Type().Key().Size()+v.Type().Elem().Size())
	}
	return n
}
