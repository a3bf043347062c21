package acp

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/acpdrive/acpdrive/internal/chunktext"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// decodeWhole is like decode, but reports a syntax error in preference to any
// other error.
func (c *codec) decodeWhole(d *decoder, v reflect.Value) error {
	start := *d
	err := c.decode(d, v, rules{})
	if err != nil {
		*d = start
		d.Skip()
	}
	if d.Err() != nil {
		return d.Err()
	}
	return err
}

// decode fills the zero value v from the next value. After an error, d is
// somewhere inside that value. The caller must check d for a syntax error.
func (c *codec) decode(d *decoder, v reflect.Value, r rules) error {
	switch c.form {
	case formString:
		text, ok := d.Text()
		if !ok {
			return mismatch(d.Peek(), "a string")
		}
		s, err := d.string(text)
		v.SetString(s)
		return err
	case formBool:
		b, ok := d.Bool()
		if !ok {
			return mismatch(d.Peek(), "a boolean")
		}
		v.SetBool(b)
	case formInt:
		n, err := decodeInt(d, r.signed || c.typ == reflect.TypeFor[ErrorCode]())
		v.SetInt(n)
		return err
	case formFloat:
		text, ok := d.Number()
		if !ok {
			return mismatch(d.Peek(), "a number")
		}
		f, err := strconv.ParseFloat(string(text), 64)
		if err != nil {
			return fmt.Errorf("%.40s is out of range", text)
		}
		v.SetFloat(f)
	case formRaw:
		raw, err := d.raw()
		v.SetBytes(raw)
		return err
	case formPointer:
		if !r.required && d.Null() {
			return nil
		}
		if err := d.spend(int(c.elem.typ.Size())); err != nil {
			return err
		}
		v.Set(reflect.New(c.elem.typ))
		return c.elem.decode(d, v.Elem(), r)
	case formList:
		return c.decodeList(d, v, r)
	case formMap:
		return c.decodeMap(d, v)
	case formPatch:
		state, value := v.Addr().Interface().(patcher).parts()
		if d.Null() {
			*state = patchNull
			return nil
		}
		*state = patchSet
		return c.elem.decode(d, value, r)
	case formStruct:
		return c.decodeStruct(d, v, false)
	case formUnion:
		return c.union.decode(d, v)
	case formUnknown:
		return c.union.decodeUnknown(d, v)
	case formChoices:
		return decodeChoices(d, v)
	case formForeign:
		return json.Unmarshal(d.Raw(), v.Addr().Interface())
	}
	return nil
}

// mismatch is the error for a value of the wrong type, given its first byte.
func mismatch(first byte, want string) error {
	got := "a number"
	switch first {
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

// tooLarge reports whether err is one that no lenient rule may ignore. The
// value is not malformed, so leaving it out would lose data in silence.
func tooLarge(err error) bool { return errors.Is(err, jsonscan.ErrTooLarge) }

// decodeInt accepts 1.0 and 1e3 too, as JSON Schema does. The protocol's
// unsigned integers have 64 bits, and peers use the largest to mean "no limit".
// Those that do not fit become the largest int64.
func decodeInt(d *decoder, signed bool) (int64, error) {
	text, ok := d.Number()
	if !ok {
		return 0, mismatch(d.Peek(), "an integer")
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

// shortList is how many items a list may have before the rest are counted.
// A longer list is then allocated once, or refused before it is allocated.
const shortList = 64

func (c *codec) decodeList(d *decoder, v reflect.Value, r rules) error {
	if !d.Array() {
		return mismatch(d.Peek(), "an array")
	}
	for i := 0; d.Item(); i++ {
		n, more := v.Len(), 0
		if i == shortList {
			more = countItems(d.Scanner)
		} else if n == v.Cap() {
			more = max(n, 1)
		}
		if err := d.spend(more * int(c.elem.typ.Size())); err != nil {
			return err
		}
		v.Grow(more)
		v.SetLen(n + 1)
		start, item := *d, v.Index(n)
		err := c.elem.decode(d, item, rules{})
		if err != nil && r.lenient && !tooLarge(err) {
			if *d = start; isDiff(c.elem, d.Scanner) {
				err = c.elem.union.setUnknown(d, item, "diff")
			} else {
				item.SetZero()
				v.SetLen(n)
				d.Skip()
				continue
			}
		}
		if err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	if v.IsNil() {
		v.Set(reflect.MakeSlice(c.typ, 0, 0))
	}
	return nil
}

// countItems counts the item that s is at, and those after it.
func countItems(s jsonscan.Scanner) (n int) {
	for more := true; more; more = s.Item() {
		s.Skip()
		n++
	}
	return n
}

// isDiff reports whether the next item is a tool call's diff. A lenient list
// keeps a malformed diff, because a call that lost one would seem to change
// fewer files than it does.
func isDiff(item *codec, s jsonscan.Scanner) bool {
	if item.typ != reflect.TypeFor[ToolCallContent]() {
		return false
	}
	tag, _ := item.union.tagOf(s)
	return tag == "diff"
}

func (c *codec) decodeMap(d *decoder, v reflect.Value) error {
	if !d.Object() {
		return mismatch(d.Peek(), "an object")
	}
	v.Set(reflect.MakeMap(c.typ))
	failed := map[string]error{} // a later member with the same key may be valid
	for key, ok := d.Key(); ok; key, ok = d.Key() {
		switch err := c.decodeEntry(d, v, key); {
		case err == nil:
			delete(failed, string(key))
		case tooLarge(err):
			return err
		default:
			failed[string(key)] = err
		}
	}
	if len(failed) > 0 {
		key := slices.Min(slices.Collect(maps.Keys(failed)))
		return fmt.Errorf("%.40q: %w", key, failed[key])
	}
	return nil
}

// decodeEntry adds the next value to the map v. It consumes the whole value,
// even if that is malformed.
func (c *codec) decodeEntry(d *decoder, v reflect.Value, key []byte) error {
	// A map has up to twice the slots that it uses, and a new one has eight.
	slot := 16 + int(c.elem.typ.Size())
	size := len(key) + 2*slot
	if v.Len() == 0 {
		size += 8 * slot
	}
	if err := d.spend(size); err != nil {
		return err
	}
	start, item := *d, reflect.New(c.elem.typ).Elem()
	if err := c.elem.decode(d, item, rules{}); err != nil {
		*d = start
		d.Skip()
		return err
	}
	if v.IsNil() {
		v.Set(reflect.MakeMap(c.typ))
	}
	v.SetMapIndex(reflect.ValueOf(string(key)), item)
	return nil
}

// decodeStruct is decode for a struct. If c was guessed from the object's first
// tag, it also checks the last tag, which is the one that counts.
func (c *codec) decodeStruct(d *decoder, v reflect.Value, guessed bool) error {
	var variant string
	if c.tag != nil {
		// The tag is also a field, so the loop below reports a malformed one.
		variant, _ = lastTag(d.Scanner, c.tag.name)
	}
	start := *d
	if !d.Object() {
		return mismatch(d.Peek(), "an object")
	}
	var (
		seen       uint64
		failed     map[int]error // a later member with the same key may be valid
		wrongGuess bool
	)
	for key, ok := d.Key(); ok; key, ok = d.Key() {
		switch i := c.field(key, variant); {
		case i >= 0:
			f := &c.fields[i]
			value := v.Field(f.index)
			if seen&(1<<i) != 0 {
				value.SetZero()
				delete(failed, i)
			}
			seen |= 1 << i
			if err := f.decode(d, value); tooLarge(err) {
				return fmt.Errorf("%s: %w", f.name, err)
			} else if err != nil {
				if failed == nil {
					failed = map[int]error{}
				}
				failed[i] = err
			}
		case guessed && string(key) == c.union.key:
			tag, ok := d.Text()
			if !ok {
				d.Skip()
			}
			wrongGuess = !ok || !tag.Is(c.unionTag) && c.union.variants[string(shortTag(tag))] != c.typ
		case c.extra != nil:
			if err := c.extra.codec.decodeEntry(d, v.Field(c.extra.index), key); err != nil {
				return err
			}
		default:
			d.Skip()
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
		if f.required && seen&(1<<i) == 0 && f.in(variant) && !f.decodeAlias(start, v.Field(f.index)) {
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
func (f *field) decode(d *decoder, v reflect.Value) error {
	if f.nullable && d.Null() {
		return nil
	}
	if f.name == "_meta" && d.Peek() != '{' && d.Peek() != 'n' {
		d.Skip()
		return nil
	}
	start := *d
	err := f.codec.decode(d, v, f.rules)
	if err == nil || tooLarge(err) {
		return err
	}
	v.SetZero()
	if *d = start; f.anyText {
		if block := decodeAnyText(d); block != nil {
			v.Set(reflect.ValueOf(block))
			return d.spend(0)
		}
		*d = start
	}
	d.Skip()
	if f.lenient {
		return nil
	}
	return err
}

// decodeAlias fills a missing field from its alias in the next object, and
// reports whether it could.
func (f *field) decodeAlias(d decoder, v reflect.Value) (ok bool) {
	if f.alias != "" {
		d.Scanner, ok = d.Member(f.alias)
	}
	return ok && f.decode(&d, v) == nil
}

// decodeAnyText returns the text of content that is not a valid block, or nil.
// It leaves out what does not fit in d's budget, which the caller must check.
func decodeAnyText(d *decoder) *TextContent {
	var text strings.Builder
	ok := chunktext.Read(&d.Scanner, func(piece jsonscan.Text) {
		if d.spend(piece.MaxLen()) == nil {
			piece.AppendTo(&text)
		}
	})
	if !ok {
		return nil
	}
	return &TextContent{Text: text.String()}
}
