package acp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// decodeWhole is decode, with bad syntax reported ahead of anything else.
func (c *codec) decodeWhole(s *jsonscan.Scanner, v reflect.Value) error {
	start := *s
	err := c.decode(s, v, rules{})
	if err != nil {
		*s = start
		s.Skip()
	}
	if s.Err() != nil {
		return s.Err()
	}
	return err
}

// decode fills the zero value v from the next value. After an error, s is
// somewhere inside that value. Syntax errors stay in s for the caller.
func (c *codec) decode(s *jsonscan.Scanner, v reflect.Value, r rules) error {
	switch c.form {
	case formString:
		text, ok := s.Text()
		if !ok {
			return mismatch(s, "a string")
		}
		v.SetString(text.String())
	case formBool:
		b, ok := s.Bool()
		if !ok {
			return mismatch(s, "a boolean")
		}
		v.SetBool(b)
	case formInt:
		n, err := decodeInt(s, r.signed || c.typ == reflect.TypeFor[ErrorCode]())
		v.SetInt(n)
		return err
	case formFloat:
		text, ok := s.Number()
		if !ok {
			return mismatch(s, "a number")
		}
		f, err := strconv.ParseFloat(string(text), 64)
		if err != nil {
			return fmt.Errorf("%.40s is out of range", text)
		}
		v.SetFloat(f)
	case formRaw:
		v.SetBytes(copyRaw(s))
	case formPointer:
		if !r.required && s.Null() {
			return nil
		}
		v.Set(reflect.New(c.elem.typ))
		return c.elem.decode(s, v.Elem(), r)
	case formList:
		return c.decodeList(s, v, r)
	case formMap:
		return c.decodeMap(s, v)
	case formPatch:
		state, value := v.Addr().Interface().(patcher).parts()
		if s.Null() {
			*state = patchNull
			return nil
		}
		*state = patchSet
		return c.elem.decode(s, value, r)
	case formStruct:
		return c.decodeStruct(s, v, false)
	case formUnion:
		return c.union.decode(s, v)
	case formUnknown:
		return c.union.decodeUnknown(s, v)
	case formChoices:
		return decodeChoices(s, v)
	case formForeign:
		return json.Unmarshal(s.Raw(), v.Addr().Interface())
	}
	return nil
}

func mismatch(s *jsonscan.Scanner, want string) error {
	got := "a number"
	switch s.Peek() {
	case '"':
		got = "a string"
	case '{':
		got = "an object"
	case '[':
		got = "an array"
	case 't', 'f':
		got = "a boolean"
	case 'n':
		got = "null"
	}
	return errors.New("want " + want + ", got " + got)
}

func copyRaw(s *jsonscan.Scanner) json.RawMessage {
	return bytes.Clone(jsonscan.ValidUTF8(s.Raw()))
}

// decodeInt takes 1.0 and 1e3 too, as JSON Schema does. The protocol's
// unsigned integers run to 64 bits, where the largest mean "no limit"; those
// become the largest int64.
func decodeInt(s *jsonscan.Scanner, signed bool) (int64, error) {
	text, ok := s.Number()
	if !ok {
		return 0, mismatch(s, "an integer")
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		switch f, _ := strconv.ParseFloat(string(text), 64); {
		case f != math.Trunc(f):
			return 0, fmt.Errorf("want an integer, got %.40s", text)
		case math.Abs(f) < 1<<63:
			n = int64(f)
		case !signed && f > 0 && f <= 1<<64:
			n = math.MaxInt64
		default:
			return 0, fmt.Errorf("%.40s is out of range", text)
		}
	}
	if n < 0 && !signed {
		return 0, fmt.Errorf("%d is negative", n)
	}
	return n, nil
}

func (c *codec) decodeList(s *jsonscan.Scanner, v reflect.Value, r rules) error {
	if !s.Array() {
		return mismatch(s, "an array")
	}
	for s.Item() {
		n := v.Len()
		v.Grow(1)
		v.SetLen(n + 1)
		start := *s
		if err := c.elem.decode(s, v.Index(n), rules{}); err != nil {
			if !r.lenient {
				return fmt.Errorf("item %d: %w", n, err)
			}
			*s = start
			if isDiff(c.elem, start) {
				v.Index(n).Set(reflect.ValueOf(&UnknownToolCallContent{Type: "diff", Raw: copyRaw(s)}))
				continue
			}
			v.Index(n).SetZero()
			v.SetLen(n)
			s.Skip()
		}
	}
	if v.IsNil() {
		v.Set(reflect.MakeSlice(c.typ, 0, 0))
	}
	return nil
}

// isDiff picks the one invalid item that a list keeps. A call that lost a diff
// would seem to change fewer files than it does.
func isDiff(item *codec, s jsonscan.Scanner) bool {
	if item.typ != reflect.TypeFor[ToolCallContent]() {
		return false
	}
	tag, _ := item.union.tagOf(s)
	return tag == "diff"
}

func (c *codec) decodeMap(s *jsonscan.Scanner, v reflect.Value) error {
	if !s.Object() {
		return mismatch(s, "an object")
	}
	v.Set(reflect.MakeMap(c.typ))
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		item := reflect.New(c.elem.typ).Elem()
		if err := c.elem.decode(s, item, rules{}); err != nil {
			return fmt.Errorf("%.40q: %w", key, err)
		}
		v.SetMapIndex(reflect.ValueOf(string(key)), item)
	}
	return nil
}

// decodeStruct is decode for a struct. If c was guessed from an object's first
// tag, it also checks the last one, which is the one that counts.
func (c *codec) decodeStruct(s *jsonscan.Scanner, v reflect.Value, guessed bool) error {
	var variant string
	if c.tag != nil {
		// A malformed tag is reported below, as the field that it also is.
		variant, _ = lastTag(*s, c.tag.name)
	}
	if !s.Object() {
		return mismatch(s, "an object")
	}
	var (
		seen       uint64
		failed     map[int]error // held to the end, since the key may come again
		wrongGuess bool
	)
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		switch i := c.field(key, variant); {
		case i >= 0:
			f := &c.fields[i]
			value := v.Field(f.index)
			if seen&(1<<i) != 0 {
				value.SetZero()
				delete(failed, i)
			}
			seen |= 1 << i
			if err := f.decode(s, value); err != nil {
				if failed == nil {
					failed = map[int]error{}
				}
				failed[i] = err
			}
		case guessed && string(key) == c.union.key:
			tag, ok := s.Text()
			if !ok {
				s.Skip()
			}
			wrongGuess = !ok || c.union.variants[string(tag.Bytes())] != c.typ
		case c.extra >= 0:
			extra := v.Field(c.extra).Addr().Interface().(*map[string]json.RawMessage)
			if *extra == nil {
				*extra = map[string]json.RawMessage{}
			}
			(*extra)[string(key)] = copyRaw(s)
		default:
			s.Skip()
		}
	}
	if wrongGuess {
		return errors.New(c.union.key + " is repeated")
	}
	for i := range c.fields {
		f := &c.fields[i]
		if err := failed[i]; err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		if f.required && seen&(1<<i) == 0 && f.in(variant) {
			return errors.New(f.name + " is missing")
		}
	}
	return c.checkEither(v)
}

func (c *codec) checkEither(v reflect.Value) error {
	var names []string
	for _, i := range c.either {
		if !v.Field(c.fields[i].index).IsZero() {
			return nil
		}
		names = append(names, c.fields[i].name)
	}
	if names == nil {
		return nil
	}
	return errors.New(strings.Join(names, " or ") + " is missing")
}

// decode consumes the field's whole value, even if that is malformed.
func (f *field) decode(s *jsonscan.Scanner, v reflect.Value) error {
	if f.nullable && s.Null() {
		return nil
	}
	if f.name == "_meta" && s.Peek() != '{' && s.Peek() != 'n' {
		s.Skip()
		return nil
	}
	start := *s
	err := f.codec.decode(s, v, f.rules)
	if err != nil {
		v.SetZero()
		*s = start
		s.Skip()
	}
	if f.lenient {
		return nil
	}
	return err
}
