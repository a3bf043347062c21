//go:build linux || darwin

package teardown_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/acpdrive/acpdrive/teardown"
)

// The shell exits when its stdin closes, and leaves a child behind.
func Example() {
	stdin, feed, err := os.Pipe()
	if err != nil {
		log.Fatal(err)
	}
	defer feed.Close()
	p, err := teardown.Start(teardown.Command{
		Path:   "sh",
		Args:   []string{"-c", "sleep 600 & read line; exit 3"},
		Stdin:  stdin,
		Hangup: func() { feed.Close() },
	}, nil)
	stdin.Close()
	if err != nil {
		log.Fatal(err)
	}

	report, err := p.Stop(context.Background())
	if err != nil {
		log.Fatal(err) // a process is left, or may be
	}
	fmt.Printf("%v after %s; swept %d\n", report.Exit, report.EndedBy, len(report.Swept))
	// Output: exited with status 3 after hangup; swept 1
}

func ExampleStopAll() {
	var fleet []*teardown.Process
	for range 3 {
		p, err := teardown.Start(teardown.Command{Path: "sleep", Args: []string{"600"}}, nil)
		if err != nil {
			log.Fatal(err)
		}
		fleet = append(fleet, p)
	}
	// Whatever still runs when ctx ends is killed at once.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	reports, err := teardown.StopAll(ctx, fleet...)
	fmt.Println(len(reports), reports[0].Exit, err)
	// Output: 3 killed by SIGTERM <nil>
}

func ExampleKeeperMain() {
	teardown.KeeperMain() // first in main

	p, err := teardown.Start(teardown.Command{Path: "true"}, &teardown.Options{Keeper: true})
	if err != nil {
		log.Fatal(err)
	}
	<-p.Done()
	fmt.Println(p.ExitStatus())
	// Output: exited with status 0
}
