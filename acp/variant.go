package acp

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// A function here that takes a Scanner by value looks ahead, and does not move
// its caller's position.

// maxTag bounds a tag, which is decoded before the budget is charged for it.
const maxTag = 64 << 10

func shortTag(tag jsonscan.Text) []byte {
	if tag.Len() > maxTag {
		return []byte("?") // no variant has this tag
	}
	return tag.Bytes()
}

// firstTag returns the first member called key in the next object, if that is
// a string. Peers nearly always put the tag first, so this is cheap.
func firstTag(s jsonscan.Scanner, key string) []byte {
	if !s.Object() {
		return nil
	}
	for k, ok := s.Key(); ok; k, ok = s.Key() {
		if string(k) == key {
			tag, _ := s.Text()
			return shortTag(tag)
		}
		s.Skip()
	}
	return nil
}

// lastTag returns the last member called key in the next object. The tag is
// empty if the member is missing or null.
func lastTag(s jsonscan.Scanner, key string) (string, error) {
	if s.Peek() != '{' {
		return "", mismatch(s.Peek(), "an object")
	}
	member, ok := s.Member(key)
	if !ok || member.Null() {
		return "", nil
	}
	tag, ok := member.Text()
	if !ok {
		return "", fmt.Errorf("%s: %w", key, mismatch(member.Peek(), "a string"))
	}
	if tag.Len() > maxTag {
		return "", fmt.Errorf("%s is over %d bytes long", key, maxTag)
	}
	return tag.String(), nil
}

// tagOf returns the tag of the next object.
func (u *union) tagOf(s jsonscan.Scanner) (string, error) {
	if u.key == "" && s.Peek() == '{' { // ResourceContents
		for _, name := range []string{"text", "blob"} {
			if member, ok := s.Member(name); ok && !member.Null() {
				return name, nil
			}
		}
		return "", nil
	}
	tag, err := lastTag(s, u.key)
	if err == nil && tag == "" && u.variants[""] == nil {
		err = errors.New(u.key + " is missing")
	}
	return tag, err
}

func (u *union) decode(d *decoder, v reflect.Value) error {
	start := *d
	var (
		guess reflect.Type
		err   error
	)
	if u.key != "" {
		// Guess that the first tag is the only one, which saves a pass.
		if guess = u.variants[string(firstTag(d.Scanner, u.key))]; guess != nil {
			if err = decodeVariant(d, v, guess, true); err == nil {
				return nil
			}
			*d = start
		}
	}
	tag, tagErr := u.tagOf(d.Scanner)
	switch t := u.variants[tag]; {
	case tagErr != nil:
		err = tagErr
	case t == nil:
		err = u.setUnknown(d, v, tag)
	case t != guess || !tooLarge(err):
		err = decodeVariant(d, v, t, false)
	}
	if err == nil || u != updateUnion {
		return err
	}
	*d = start
	v.Set(reflect.ValueOf(undecodedUpdate(d, tag, err)))
	return nil
}

// undecodedUpdate consumes an update that failed with err.
func undecodedUpdate(d *decoder, kind string, err error) *UnknownUpdate {
	if start := *d; !tooLarge(err) {
		raw, rawErr := d.raw()
		if rawErr == nil {
			return &UnknownUpdate{Kind: UpdateKind(kind), Raw: raw, Err: err}
		}
		*d, err = start, rawErr
	}
	d.Skip()
	raw := append(jsonscan.AppendString([]byte(`{"sessionUpdate":`), kind), '}')
	return &UnknownUpdate{Kind: UpdateKind(kind), Raw: raw, Err: err}
}

func decodeVariant(d *decoder, v reflect.Value, t reflect.Type, guessed bool) error {
	if err := d.spend(int(t.Size())); err != nil {
		return err
	}
	p := reflect.New(t)
	err := codecFor(t).decodeStruct(d, p.Elem(), guessed)
	if err != nil {
		return err
	}
	// Set checks the variant's methods each time, which is slow for a stream.
	switch dst := v.Addr().Interface().(type) {
	case *Update:
		*dst = p.Interface().(Update)
	case *ToolCallContent:
		*dst = p.Interface().(ToolCallContent)
	default:
		v.Set(p)
	}
	return nil
}

// setUnknown stores the next value in v as the union's Unknown variant. The
// type of v is the union's interface, or that variant itself.
func (u *union) setUnknown(d *decoder, v reflect.Value, tag string) error {
	raw, err := d.raw()
	if err != nil {
		return err
	}
	p := reflect.ValueOf(u.unknown(tag, raw))
	if v.Kind() == reflect.Interface {
		v.Set(p)
	} else {
		v.Set(p.Elem())
	}
	return d.spend(len(tag) + int(p.Type().Elem().Size()))
}

// decodeUnknown fills an Unknown variant that the caller asked for by type.
func (u *union) decodeUnknown(d *decoder, v reflect.Value) error {
	if u == updateUnion {
		var update Update
		ahead := *d
		hotUpdate(&ahead, &update)
		if unknown, ok := update.(*UnknownUpdate); ok {
			v.Set(reflect.ValueOf(unknown).Elem())
			*d = ahead
			return nil
		}
	}
	tag, err := u.tagOf(d.Scanner)
	if err != nil {
		return err
	}
	return u.setUnknown(d, v, tag)
}

// decodeChoices reads a list of groups if the first item has options of its
// own, and otherwise a plain list.
func decodeChoices(d *decoder, v reflect.Value) error {
	choices := v.Addr().Interface().(*SessionConfigSelectOptions)
	list := reflect.ValueOf(&choices.Ungrouped).Elem()
	if ahead := d.Scanner; ahead.Array() && ahead.Item() {
		if _, ok := ahead.Member("options"); ok {
			list = reflect.ValueOf(&choices.Groups).Elem()
		}
	}
	err := codecFor(list.Type()).decode(d, list, rules{})
	if list.Len() == 0 {
		list.SetZero()
	}
	return err
}
