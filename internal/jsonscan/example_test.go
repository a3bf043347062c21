package jsonscan_test

import (
	"fmt"

	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

func ExampleScanner() {
	s := jsonscan.New([]byte(`{"id": 7, "result": {"ok": true}}`))
	if s.Object() {
		for key, ok := s.Key(); ok; key, ok = s.Key() {
			fmt.Printf("%s is %s\n", key, s.Raw())
		}
	}
	fmt.Println(s.End())
	// Output:
	// id is 7
	// result is {"ok": true}
	// <nil>
}
