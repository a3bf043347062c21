package acp

import "reflect"

// Patch is a change to one stored value, for the fields in which null and
// absence differ. The zero Patch is absent and changes nothing, [Null] clears
// the value and [Set] replaces it. In a struct of your own, tag it omitzero.
type Patch[T any] struct {
	value T
	state patchState
}

type patchState uint8

const (
	patchAbsent patchState = iota
	patchNull
	patchSet
)

// Set returns a Patch that replaces the stored value with v.
func Set[T any](v T) Patch[T] { return Patch[T]{value: v, state: patchSet} }

// Null returns a Patch that clears the stored value.
func Null[T any]() Patch[T] { return Patch[T]{state: patchNull} }

// Get returns the new value, and whether p has one.
func (p Patch[T]) Get() (T, bool) { return p.value, p.state == patchSet }

// IsNull reports whether p clears the stored value.
func (p Patch[T]) IsNull() bool { return p.state == patchNull }

// IsZero reports whether p is absent.
func (p Patch[T]) IsZero() bool { return p.state == patchAbsent }

// Apply changes *stored as p says. Null makes it the zero value.
func (p Patch[T]) Apply(stored *T) {
	if p.state != patchAbsent {
		*stored = p.value
	}
}

// Equal reports whether p and q are deeply equal, for go-cmp.
func (p Patch[T]) Equal(q Patch[T]) bool { return reflect.DeepEqual(p, q) }

// MarshalJSON writes the value, or null if there is none.
func (p Patch[T]) MarshalJSON() ([]byte, error) { return Marshal(&p) }

// UnmarshalJSON reads null or a value.
func (p *Patch[T]) UnmarshalJSON(data []byte) error { return Unmarshal(data, p) }

// patcher gives the codec access to the fields of a Patch of any type.
type patcher interface {
	parts() (*patchState, reflect.Value)
}

func (p *Patch[T]) parts() (*patchState, reflect.Value) {
	return &p.state, reflect.ValueOf(&p.value).Elem()
}
