package redact

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// MayBeIn reports whether a known secret may stand in a string that *p holds, at
// any depth. Byte slices are taken for JSON. It spares a caller from encoding a
// value that has nothing to hide. The value must have no cycle.
func MayBeIn[T any](s *Store, p *T) bool {
	s.mu.Lock()
	secrets := slices.Collect(maps.Keys(s.holders))
	s.mu.Unlock()
	return len(secrets) > 0 && mayHold(reflect.ValueOf(p), secrets)
}

func mayHold(v reflect.Value, secrets []string) bool {
	switch v.Kind() {
	case reflect.String:
		return slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(v.String(), secret) })
	case reflect.Interface, reflect.Pointer:
		return mayHold(v.Elem(), secrets)
	case reflect.Struct:
		for i := range v.NumField() {
			if mayHold(v.Field(i), secrets) {
				return true
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return v.Len() > 0 && jsonMayHold(v.Bytes(), secrets)
		}
		for i := range v.Len() {
			if mayHold(v.Index(i), secrets) {
				return true
			}
		}
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			if mayHold(entry.Key(), secrets) || mayHold(entry.Value(), secrets) {
				return true
			}
		}
	}
	return false
}

// jsonMayHold does not decode, so it counts any escape that could spell a secret.
func jsonMayHold(data []byte, secrets []string) bool {
	escapes := bytes.IndexByte(data, '\\') >= 0
	return escapes && bytes.Contains(data, []byte(`\u`)) || slices.ContainsFunc(secrets, func(secret string) bool {
		return bytes.Contains(data, []byte(secret)) || escapes && strings.ContainsAny(secret, "\"\\/\b\f\n\r\t")
	})
}
