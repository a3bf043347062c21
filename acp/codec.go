package acp

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A codec describes how one Go type maps to JSON. It is built once, from the
// type's struct tags.
//
// A field is required unless its json tag says omitzero. An optional field is
// lenient: a malformed value counts as absent, and a list drops its malformed
// items. The acp tag makes the exceptions:
//
//	strict    optional, but an error if malformed
//	lenient   required, but empty if malformed
//	nullable  required, but empty if null
//	either    optional, but one of the fields so marked is required
//	keepnull  raw JSON in which null differs from absent
//	signed    an integer that may be negative
//	anytext   a content block, or text in a shape that chunktext.Read takes
//	tag       the string that says which variant this struct is
//	for=a|b   only in the variants with these tags
//	name=n    the key, when another variant's field has it in its json tag
//	alias=n   a key to read if the field's own is missing
//	extra     the map that takes all other members
type codec struct {
	form form
	typ  reflect.Type
	elem *codec // of a pointer, list, map or patch

	union    *union // of an interface, or of one of its variants
	unionTag string // the tag that a variant writes, if any

	fields     []field
	tag, extra *field
	either     []int // indexes into fields
}

type form uint8

const (
	formForeign form = iota // left to encoding/json
	formString
	formBool
	formInt
	formFloat
	formRaw
	formPointer
	formList
	formMap
	formPatch
	formStruct
	formUnion
	formUnknown // a union's Unknown variant
	formChoices // SessionConfigSelectOptions
)

type field struct {
	name     string
	alias    string
	index    int
	codec    *codec
	variants []string // nil for all
	rules
}

type rules struct {
	required, lenient, nullable, keepNull, signed, anyText bool
}

func (f *field) in(variant string) bool {
	return f.variants == nil || slices.Contains(f.variants, variant)
}

var (
	codecs  sync.Map // reflect.Type to *codec
	rawType = reflect.TypeFor[json.RawMessage]()
	ownPath = reflect.TypeFor[Error]().PkgPath()
)

func codecFor(t reflect.Type) *codec {
	c, ok := codecs.Load(t)
	if !ok {
		c, _ = codecs.LoadOrStore(t, newCodec(t))
	}
	return c.(*codec)
}

// newCodec builds the codec of one of this package's types, or of a pointer,
// list or map of them. Any other type is left to encoding/json.
func newCodec(t reflect.Type) *codec {
	leaf := t
	for leaf.Name() == "" && (leaf.Kind() == reflect.Pointer || leaf.Kind() == reflect.Slice || leaf.Kind() == reflect.Map) {
		leaf = leaf.Elem()
	}
	if leaf.PkgPath() != ownPath {
		return &codec{typ: t}
	}
	return buildCodec(t)
}

func buildCodec(t reflect.Type) *codec {
	c := &codec{typ: t}
	if t == rawType {
		c.form = formRaw
		return c
	}
	if t.PkgPath() != "" && t.PkgPath() != ownPath {
		return c
	}
	switch t.Kind() {
	case reflect.String:
		c.form = formString
	case reflect.Bool:
		c.form = formBool
	case reflect.Int64:
		c.form = formInt
	case reflect.Float64:
		c.form = formFloat
	case reflect.Pointer:
		c.form, c.elem = formPointer, buildCodec(t.Elem())
	case reflect.Slice:
		c.form, c.elem = formList, buildCodec(t.Elem())
	case reflect.Map:
		if t.Key() == reflect.TypeFor[string]() {
			c.form, c.elem = formMap, buildCodec(t.Elem())
		}
	case reflect.Interface:
		if c.union = unions[t]; c.union != nil {
			c.form = formUnion
		}
	case reflect.Struct:
		if t.PkgPath() == ownPath {
			c.buildStruct()
		}
	}
	return c
}

func (c *codec) buildStruct() {
	c.union, c.unionTag = unionOf(c.typ)
	if p, ok := reflect.New(c.typ).Interface().(patcher); ok {
		_, value := p.parts()
		// A caller's Patch may hold anything; ours hold strings or our own types.
		c.form, c.elem = formPatch, codecFor(value.Type())
		switch value.Interface().(type) {
		case string, []string:
			c.elem = buildCodec(value.Type())
		}
		return
	}
	if _, ok := c.typ.FieldByName("Raw"); ok && c.union != nil {
		c.form = formUnknown
		return
	}
	if c.typ == reflect.TypeFor[SessionConfigSelectOptions]() {
		c.form = formChoices
		return
	}
	c.form = formStruct
	for i := range c.typ.NumField() {
		c.buildField(i)
	}
}

func (c *codec) buildField(i int) {
	sf := c.typ.Field(i)
	name, omit, _ := strings.Cut(sf.Tag.Get("json"), ",")
	f := field{name: name, index: i, codec: buildCodec(sf.Type)}
	f.required = omit == ""
	f.lenient, f.nullable = !f.required, !f.required
	for option := range strings.SplitSeq(sf.Tag.Get("acp"), ",") {
		switch option, value, _ := strings.Cut(option, "="); option {
		case "strict":
			f.lenient = false
		case "lenient":
			f.lenient = true
		case "nullable":
			f.nullable = true
		case "either":
			c.either = append(c.either, len(c.fields))
		case "keepnull":
			f.keepNull = true
		case "signed":
			f.signed = true
		case "anytext":
			f.anyText = true
		case "alias":
			f.alias = value
		case "tag":
			f.lenient = false
			c.tag = &f
		case "for":
			f.variants = strings.Split(value, "|")
		case "name":
			f.name = value
		case "extra":
			c.extra = &f
			return
		}
	}
	if f.keepNull || f.codec.form == formPatch {
		f.nullable = false // null is a value of its own
	}
	c.fields = append(c.fields, f)
}

// field returns the index in c.fields of a variant's member, or -1.
func (c *codec) field(key []byte, variant string) int {
	for i := range c.fields {
		if f := &c.fields[i]; f.name == string(key) && f.in(variant) {
			return i
		}
	}
	return -1
}
