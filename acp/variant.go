package acp

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// The functions here that take a Scanner by value only look ahead.

// firstTag returns the first member called key in the next object, if that is
// a string. Peers nearly always put it in front, where it costs next to
// nothing to find.
func firstTag(s jsonscan.Scanner, key string) []byte {
	if !s.Object() {
		return nil
	}
	for k, ok := s.Key(); ok; k, ok = s.Key() {
		if string(k) == key {
			tag, _ := s.Text()
			return tag.Bytes()
		}
		s.Skip()
	}
	return nil
}

// lastTag returns the last member called key in the next object. The tag is
// empty if there is none, or it is null.
func lastTag(s jsonscan.Scanner, key string) (tag string, err error) {
	if !s.Object() {
		return "", mismatch(&s, "an object")
	}
	for k, ok := s.Key(); ok; k, ok = s.Key() {
		if string(k) != key {
			s.Skip()
			continue
		}
		text, ok := s.Text()
		tag, err = text.String(), nil
		if !ok && !s.Null() {
			err = fmt.Errorf("%s: %w", key, mismatch(&s, "a string"))
			s.Skip()
		}
	}
	return tag, err
}

// resourceTag tells the variants of ResourceContents, which have no tag, by
// the member that they do have.
func resourceTag(s jsonscan.Scanner) (string, error) {
	if !s.Object() {
		return "", mismatch(&s, "an object")
	}
	var text, blob bool
	for key, ok := s.Key(); ok; key, ok = s.Key() {
		switch string(key) {
		case "text":
			text = s.Peek() != 'n'
		case "blob":
			blob = s.Peek() != 'n'
		}
		s.Skip()
	}
	switch {
	case text:
		return "text", nil
	case blob:
		return "blob", nil
	}
	return "", nil
}

func (u *union) tagOf(s jsonscan.Scanner) (string, error) {
	if u.key == "" {
		return resourceTag(s)
	}
	tag, err := lastTag(s, u.key)
	if err == nil && tag == "" && u.variants[""] == nil {
		err = errors.New(u.key + " is missing")
	}
	return tag, err
}

func (u *union) decode(s *jsonscan.Scanner, v reflect.Value) error {
	start := *s
	if u.key != "" {
		// One pass does when the first tag is known and all is well.
		if t := u.variants[string(firstTag(start, u.key))]; t != nil && decodeVariant(s, v, t, true) == nil {
			return nil
		}
		*s = start
	}
	tag, err := u.tagOf(start)
	if err == nil {
		if t := u.variants[tag]; t != nil {
			err = decodeVariant(s, v, t, false)
		} else {
			v.Set(reflect.ValueOf(u.unknown(tag, copyRaw(s))))
		}
	}
	if err == nil || u != updateUnion {
		return err
	}
	*s = start
	v.Set(reflect.ValueOf(&UnknownUpdate{Kind: UpdateKind(tag), Raw: copyRaw(s), Err: err}))
	return nil
}

func decodeVariant(s *jsonscan.Scanner, v reflect.Value, t reflect.Type, guessed bool) error {
	p := reflect.New(t)
	err := codecFor(t).decodeStruct(s, p.Elem(), guessed)
	if err == nil {
		v.Set(p)
	}
	return err
}

// decodeUnknown fills an Unknown variant that the caller asked for by type.
func (u *union) decodeUnknown(s *jsonscan.Scanner, v reflect.Value) error {
	if u == updateUnion {
		ahead := *s
		if unknown, ok := readUpdate(&ahead).(*UnknownUpdate); ok {
			v.Set(reflect.ValueOf(unknown).Elem())
			*s = ahead
			return nil
		}
	}
	tag, err := u.tagOf(*s)
	if err == nil {
		v.Set(reflect.ValueOf(u.unknown(tag, copyRaw(s))).Elem())
	}
	return err
}

// decodeChoices tells groups from plain choices by the first item.
func decodeChoices(s *jsonscan.Scanner, v reflect.Value) error {
	choices := v.Addr().Interface().(*SessionConfigSelectOptions)
	list := reflect.ValueOf(&choices.Ungrouped).Elem()
	if ahead := *s; ahead.Array() && ahead.Item() && ahead.Object() {
		for key, ok := ahead.Key(); ok; key, ok = ahead.Key() {
			if string(key) == "options" {
				list = reflect.ValueOf(&choices.Groups).Elem()
			}
			ahead.Skip()
		}
	}
	err := codecFor(list.Type()).decode(s, list, rules{})
	if list.Len() == 0 {
		list.SetZero()
	}
	return err
}
