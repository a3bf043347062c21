package teardown

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// go-cmp panics on an unexported field, unless its struct has an Equal method.
func TestCommandsCanBeCompared(t *testing.T) {
	if !cmp.Equal(Command{Confine: ConfineTo("a")}, Command{Confine: ConfineTo("a")}) {
		t.Error("equal commands differ")
	}
	differing := []Confinement{
		{Signals: true}, {Writes: true}, {Reads: true}, {BestEffort: true}, {resolved: true}, {tempDir: "a"},
		{Writable: []string{"a"}}, {Readable: []string{"a"}}, {Protected: []string{"a"}},
	}
	if n := reflect.TypeFor[Confinement]().NumField(); n != len(differing) {
		t.Errorf("%d fields, and %d cases", n, len(differing))
	}
	for _, c := range differing {
		if cmp.Equal(Command{Confine: c}, Command{}) {
			t.Errorf("%+v equals no confinement", c)
		}
	}
}
