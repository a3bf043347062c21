// Bench measures acpdrive beside other ACP clients and the bare pipe, on Linux.
// Run it in its own directory:
//
//	eval "$(../scripts/install-agents)"
//	go run .
//
// docs/performance.md explains the rows and the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

type config struct {
	rows, clients []string // nil means all
	rounds        int
	quick, write  bool
	profiles      string
}

func main() {
	log.SetFlags(0)
	var cfg config
	flag.Func("rows", "run only these `rows`: "+strings.Join(rowNames(), ","), choice(&cfg.rows, rowNames()))
	flag.Func("clients", "run only these `clients`: "+strings.Join(clientNames(), ","), choice(&cfg.clients, clientNames()))
	flag.IntVar(&cfg.rounds, "rounds", 5, "how many times each client does each row; round trips take at least 41")
	flag.BoolVar(&cfg.quick, "quick", false, "one round of small jobs, to check that everything runs")
	flag.BoolVar(&cfg.write, "write", false, "rewrite the figures and the chart of "+docPath)
	flag.StringVar(&cfg.profiles, "profiles", "", "leave the Go clients' CPU profiles in this `directory`")
	flag.Parse()
	if err := cfg.check(flag.Args()); err != nil {
		log.Println("bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, cfg, os.Stdout); err != nil {
		log.Fatalln("bench:", err)
	}
}

// choice parses a flag that lists some of the known names.
func choice(into *[]string, known []string) func(string) error {
	return func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if !slices.Contains(known, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
			}
			*into = append(*into, name)
		}
		return nil
	}
}

func chosen(list []string, name string) bool { return list == nil || slices.Contains(list, name) }

func (c config) check(args []string) error {
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q; choose rows with -rows", args[0])
	case c.rounds < 1:
		return errors.New("-rounds must be at least 1")
	case c.write && (c.quick || c.rows != nil || c.clients != nil || c.profiles != ""):
		return errors.New("-write needs a whole run: leave out -quick, -rows, -clients and -profiles")
	case runtime.GOOS != "linux":
		return errors.New("the benchmarks read /proc, and run on Linux only")
	case chosen(c.clients, typescript.name) && os.Getenv(nodeModules) == "":
		return errors.New(`the TypeScript SDK is not at hand: run eval "$(../scripts/install-agents)", or leave it out with -clients`)
	}
	if _, err := os.Stat(typescriptClient); err != nil {
		return fmt.Errorf("run this in the bench directory: %w", err)
	}
	return nil
}

// run prints what it has measured even if a row fails.
func run(ctx context.Context, cfg config, out io.Writer) error {
	if cfg.quick {
		cfg.rounds = 1
	}
	if cfg.profiles != "" {
		if err := os.MkdirAll(cfg.profiles, 0o750); err != nil {
			return err
		}
	}
	dir, err := os.MkdirTemp("", "acpdrive-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{config: cfg, ctx: ctx, dir: dir}
	b.report.setting = b.setting()
	var failures []error
	for _, r := range rows {
		if !chosen(cfg.rows, r.name) || ctx.Err() != nil {
			continue
		}
		began := time.Now()
		b.row, b.err = r.name, nil
		if r.run(b); b.err != nil {
			failures = append(failures, fmt.Errorf("row %s: %w", r.name, b.err))
		}
		log.Printf("%s took %v", r.name, time.Since(began).Round(100*time.Millisecond))
	}
	_, err = io.WriteString(out, b.report.markdown())
	if err = errors.Join(append(failures, err, ctx.Err())...); err != nil || !cfg.write {
		return err
	}
	return b.report.rewrite(docPath, chartPath)
}
