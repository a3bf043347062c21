package acp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

var errNil = errors.New("is nil")

// encode appends the addressable value v. If tagged is set, a union's variant
// writes its tag. It is not set for a field declared with the variant's own
// type, such as [RequestPermissionRequest.ToolCall].
func (c *codec) encode(dst []byte, v reflect.Value, tagged bool) ([]byte, error) {
	switch c.form {
	case formString:
		return jsonscan.AppendString(dst, v.String()), nil
	case formBool:
		return strconv.AppendBool(dst, v.Bool()), nil
	case formInt:
		return strconv.AppendInt(dst, v.Int(), 10), nil
	case formRaw:
		return appendRaw(dst, v.Bytes())
	case formPointer:
		if v.IsNil() {
			return append(dst, "null"...), nil
		}
		return c.elem.encode(dst, v.Elem(), tagged)
	case formList:
		return c.encodeList(dst, v)
	case formMap:
		return c.encodeMap(dst, v)
	case formPatch:
		state, value := v.Addr().Interface().(patcher).parts()
		if *state != patchSet {
			return append(dst, "null"...), nil
		}
		if value.Kind() == reflect.Slice && value.IsNil() && value.Type().Elem().Kind() != reflect.Uint8 {
			return append(dst, "[]"...), nil // null would clear it
		}
		return c.elem.encode(dst, value, true)
	case formStruct:
		return c.encodeStruct(dst, v, tagged)
	case formUnion:
		if v.IsNil() || v.Elem().Kind() == reflect.Pointer && v.Elem().IsNil() {
			return nil, errNil
		}
		p := v.Elem()
		if p.Kind() != reflect.Pointer { // a foreign struct that embeds a variant
			return appendForeign(dst, p.Interface())
		}
		return codecFor(p.Type().Elem()).encode(dst, p.Elem(), true)
	case formUnknown:
		raw := v.FieldByName("Raw").Bytes()
		if len(raw) == 0 {
			return nil, errors.New("an unknown variant needs its Raw")
		}
		return appendRaw(dst, raw)
	case formChoices:
		choices := v.Addr().Interface().(*SessionConfigSelectOptions)
		list := reflect.ValueOf(choices.Ungrouped)
		if len(choices.Groups) > 0 {
			if list.Len() > 0 {
				return nil, errors.New("both Ungrouped and Groups are set")
			}
			list = reflect.ValueOf(choices.Groups)
		}
		return codecFor(list.Type()).encodeList(dst, list)
	}
	return appendForeign(dst, v.Addr().Interface())
}

func appendForeign(dst []byte, v any) ([]byte, error) {
	buf := bytes.NewBuffer(dst)
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return jsonscan.ValidUTF8(buf.Bytes()[:buf.Len()-1]), nil
}

// appendRaw validates raw and puts it on one line. Invalid JSON or a line break
// would corrupt the message around it.
func appendRaw(dst, raw []byte) ([]byte, error) {
	if len(raw) == 0 {
		return append(dst, "null"...), nil
	}
	raw = jsonscan.ValidUTF8(raw)
	s := jsonscan.New(raw)
	s.Skip()
	if err := s.End(); err != nil {
		return nil, err
	}
	if bytes.IndexByte(raw, '\n') < 0 && bytes.IndexByte(raw, '\r') < 0 {
		return append(dst, raw...), nil
	}
	buf := bytes.NewBuffer(dst)
	err := json.Compact(buf, raw)
	return buf.Bytes(), err
}

// appendComma adds a comma, unless dst ends in an opening bracket.
func appendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

func appendKey(dst []byte, key string) []byte {
	return append(jsonscan.AppendString(appendComma(dst), key), ':')
}

func (c *codec) encodeList(dst []byte, v reflect.Value) (_ []byte, err error) {
	dst = append(dst, '[')
	for i := range v.Len() {
		if dst, err = c.elem.encode(appendComma(dst), v.Index(i), true); err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return append(dst, ']'), nil
}

func (c *codec) encodeMap(dst []byte, v reflect.Value) (_ []byte, err error) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	item := reflect.New(c.elem.typ).Elem()
	dst = append(dst, '{')
	for _, key := range keys {
		item.Set(v.MapIndex(key))
		if dst, err = c.elem.encode(appendKey(dst, key.String()), item, true); err != nil {
			return nil, fmt.Errorf("%.40q: %w", key.String(), err)
		}
	}
	return append(dst, '}'), nil
}

func (c *codec) encodeStruct(dst []byte, v reflect.Value, tagged bool) (_ []byte, err error) {
	dst = append(dst, '{')
	if tagged && c.unionTag != "" {
		dst = jsonscan.AppendString(appendKey(dst, c.union.key), c.unionTag)
	}
	var variant string
	if c.tag != nil {
		variant = v.Field(c.tag.index).String()
	}
	for i := range c.fields {
		f := &c.fields[i]
		value := v.Field(f.index)
		switch {
		case !f.in(variant):
			if !value.IsZero() {
				return nil, fmt.Errorf("%s is set, but %s is %q", c.typ.Field(f.index).Name, c.typ.Field(c.tag.index).Name, variant)
			}
			continue
		case !f.required && (value.IsZero() || f.codec.form == formRaw && value.Len() == 0):
			continue
		case f.codec.form == formPointer && value.IsNil():
			return nil, fmt.Errorf("%s: %w", f.name, errNil)
		}
		if dst, err = f.codec.encode(appendKey(dst, f.name), value, false); err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
	}
	if c.extra != nil && v.Field(c.extra.index).Len() > 0 {
		extra := v.Field(c.extra.index).Interface().(map[string]json.RawMessage)
		for _, key := range slices.Sorted(maps.Keys(extra)) {
			if c.field([]byte(key), variant) >= 0 {
				return nil, fmt.Errorf("%q is in Extra, but has a field of its own", key)
			}
			if dst, err = appendRaw(appendKey(dst, key), extra[key]); err != nil {
				return nil, fmt.Errorf("%.40q: %w", key, err)
			}
		}
	}
	return append(dst, '}'), nil
}
