package acpotel_test

import (
	"context"
	"fmt"
	"log"

	acpotel "github.com/acpdrive/acpdrive/contrib/otel"
	"github.com/acpdrive/acpdrive/driver"
)

func ExampleInstrument() {
	cfg := driver.PoolConfig{Size: 8}
	acpotel.Instrument(&cfg.Options, nil) // nil: the global providers
	pool, err := driver.NewPool(driver.Command{Path: "gemini", Args: []string{"--acp"}}, cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	// The turn's span is a child of the one in this context.
	result, err := pool.Run(context.Background(), driver.SessionConfig{}, driver.Text("Review this."))
	fmt.Println(result.Text, err)
}
