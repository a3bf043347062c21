package acp

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// A filler makes random values that the protocol allows.
type filler struct{ *rand.Rand }

func newFiller() filler { return filler{rand.New(rand.NewPCG(1, 2))} }

func pick[T any](f filler, from ...T) T { return from[f.IntN(len(from))] }

func (f filler) new(t reflect.Type) any {
	p := reflect.New(t)
	f.fill(codecFor(t), p.Elem())
	return p.Interface()
}

func (f filler) fill(c *codec, v reflect.Value) {
	switch c.form {
	case formString:
		v.SetString(pick(f, "a", "two\nlines", `"\`, "<é😀>\u2028"))
	case formBool:
		v.SetBool(f.IntN(2) == 0)
	case formInt:
		v.SetInt(pick[int64](f, 0, 7, 1<<53+1))
	case formFloat:
		v.SetFloat(pick(f, 0, -1.5, 1e21))
	case formRaw:
		v.SetBytes([]byte(`{"k":[12345678901234567890,null]}`))
	case formForeign:
		v.Set(reflect.ValueOf(pick[any](f, "a", 1.5, true, []any{"b"})))
	case formPointer:
		v.Set(reflect.New(c.elem.typ))
		f.fill(c.elem, v.Elem())
	case formList:
		n := f.IntN(3)
		v.Set(reflect.MakeSlice(c.typ, n, n))
		for i := range n {
			f.fill(c.elem, v.Index(i))
		}
	case formMap:
		item := reflect.New(c.elem.typ).Elem()
		f.fill(c.elem, item)
		v.Set(reflect.MakeMap(c.typ))
		v.SetMapIndex(reflect.ValueOf("k"), item)
	case formPatch:
		state, value := v.Addr().Interface().(patcher).parts()
		if *state = pick(f, patchNull, patchSet); *state == patchSet {
			f.fill(c.elem, value)
		}
	case formUnion:
		t := c.union.variants[pick(f, append(slices.Sorted(maps.Keys(c.union.variants)), "future")...)]
		if t == nil {
			t = reflect.TypeOf(c.union.unknown("", nil)).Elem()
		}
		v.Set(reflect.ValueOf(f.new(t)))
	case formUnknown:
		v.Set(reflect.ValueOf(c.union.unknown("future", []byte(`{"x":1,"`+c.union.key+`":"future"}`))).Elem())
	case formChoices:
		list := v.Field(f.IntN(2))
		if f.fill(codecFor(list.Type()), list); list.Len() == 0 {
			list.SetZero()
		}
	case formStruct:
		f.fillStruct(c, v)
	}
}

func (f filler) fillStruct(c *codec, v reflect.Value) {
	variants := []string{"future"}
	for _, field := range c.fields {
		variants = append(variants, field.variants...)
	}
	variant := pick(f, variants...)
	for i, field := range c.fields {
		if field.in(variant) && (field.required || slices.Contains(c.either, i) || f.IntN(3) > 0) {
			f.fill(field.codec, v.Field(field.index))
		}
	}
	if c.tag != nil {
		v.Field(c.tag.index).SetString(variant)
	}
	if c.extra != nil && variant == "future" {
		v.Field(c.extra.index).Set(reflect.ValueOf(map[string]json.RawMessage{"payload": []byte(`[1]`)}))
	}
}

func TestEveryTypeRoundTripsThroughBothLibraries(t *testing.T) {
	types, f := ownTypes(), newFiller()
	for _, name := range slices.Sorted(maps.Keys(types)) {
		typ := types[name]
		if typ.Kind() != reflect.Struct {
			continue
		}
		for range 8 {
			want := f.new(typ)
			for _, marshal := range []func(any) ([]byte, error){Marshal, json.Marshal} {
				for _, unmarshal := range []func([]byte, any) error{Unmarshal, json.Unmarshal} {
					data, err := marshal(reflect.ValueOf(want).Elem().Interface())
					if err != nil {
						t.Fatalf("%s: %v", name, err)
					}
					got, input := reflect.New(typ).Interface(), bytes.Clone(data)
					if err := unmarshal(input, got); err != nil {
						t.Fatalf("%s from %s: %v", name, data, err)
					}
					clear(input) // shows up in got if that aliases it
					if !reflect.DeepEqual(want, got) {
						t.Fatalf("%s through %s (-want +got):\n%s", name, data, cmp.Diff(want, got, cmpopts.EquateErrors()))
					}
				}
			}
		}
	}
}

// This catches a type that needs a MarshalJSON and has none.
func TestZeroValuesMarshalAlikeInBothLibraries(t *testing.T) {
	for name, typ := range ownTypes() {
		if typ.Kind() != reflect.Struct {
			continue
		}
		zero := reflect.Zero(typ).Interface()
		ours, ourErr := Marshal(zero)
		std, stdErr := json.Marshal(zero)
		if !bytes.Equal(ours, std) || (ourErr == nil) != (stdErr == nil) {
			t.Errorf("%s: Marshal gives %s, %v; encoding/json gives %s, %v", name, ours, ourErr, std, stdErr)
		}
	}
}

// Whatever a peer gets past Unmarshal can be logged or passed on.
func FuzzWhatDecodesEncodesAndIsStable(f *testing.F) {
	var types []reflect.Type
	random := newFiller()
	for _, method := range slices.Sorted(maps.Keys(messages)) {
		for _, message := range messages[method] {
			data, err := Marshal(random.new(reflect.TypeOf(message)))
			if err != nil {
				f.Fatal(err)
			}
			f.Add(uint8(len(types)), data)
			types = append(types, reflect.TypeOf(message))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		typ := types[int(which)%len(types)]
		first, second := reflect.New(typ).Interface(), reflect.New(typ).Interface()
		if Unmarshal(data, first) != nil {
			return
		}
		once, err := Marshal(first)
		if err != nil || !json.Valid(once) || bytes.ContainsAny(once, "\r\n") {
			t.Fatalf("%s from %q encodes as %q, %v", typ, data, once, err)
		}
		if err := Unmarshal(once, second); err != nil {
			t.Fatalf("%s from %s: %v", typ, once, err)
		}
		if twice, err := Marshal(second); err != nil || !bytes.Equal(once, twice) {
			t.Fatalf("%s changed from\n%s to\n%s, %v", typ, once, twice, err)
		}
	})
}
