package teardown

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

func benchPipe(b *testing.B) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		b.Fatal(err)
	}
	return r, w
}

// startFleet starts n processes that idle until the benchmark ends, every tenth
// ignoring TERM, and waits until they are ready.
func startFleet(b *testing.B, n int, opts *Options) []*Process {
	stdin, lifeline := benchPipe(b)
	ready, stdout := benchPipe(b)
	defer stdin.Close()
	defer ready.Close()
	defer stdout.Close()
	fleet := make([]*Process, n)
	for i := range fleet {
		cmd := sh("echo; read _")
		if i%10 == 0 {
			cmd = sh(`trap "" TERM; echo; read _`)
		}
		cmd.Stdin, cmd.Stdout = stdin, stdout
		var err error
		if fleet[i], err = Start(cmd, opts); err != nil {
			b.Fatal(err)
		}
		_, _ = ready.Read(make([]byte, 1))
	}
	b.Cleanup(func() {
		lifeline.Close()
		_, _ = StopAll(ended(), fleet...)
	})
	return fleet
}

// The time is that of cat, from its start to its end on EOF, among 1,000 strangers.
func BenchmarkStartStop(b *testing.B) {
	stdin, lifeline := benchPipe(b)
	crowd := exec.Command("sh", "-c", `for i in $(seq 1000); do cat <&2 & done; echo; wait`)
	crowd.Stderr = stdin
	ready, _ := crowd.StdoutPipe()
	if err := crowd.Start(); err != nil {
		b.Fatal(err)
	}
	defer func() { stdin.Close(); lifeline.Close(); _ = crowd.Wait() }()
	_, _ = ready.Read(make([]byte, 1))

	b.Run("os-exec", func(b *testing.B) {
		for b.Loop() {
			cmd := exec.Command("cat")
			feed, _ := cmd.StdinPipe()
			if err := cmd.Start(); err != nil {
				b.Fatal(err)
			}
			feed.Close()
			_ = cmd.Wait()
		}
	})
	modes := map[string]*Options{"direct": nil, "keeper": {Keeper: true}}
	if path, err := exec.LookPath(keeperName); err == nil {
		modes["named-keeper"] = &Options{KeeperPath: path}
	}
	for name, opts := range modes {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				stdin, feed := benchPipe(b)
				p, err := Start(Command{Path: "cat", Stdin: stdin, Hangup: func() { feed.Close() }}, opts)
				if err != nil {
					b.Fatal(err)
				}
				stdin.Close()
				if _, err := p.Stop(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkStopAll(b *testing.B) {
	const grace = time.Second
	for _, n := range []int{100, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var over time.Duration
			for b.Loop() {
				fleet := startFleet(b, n, &Options{TermGrace: grace})
				start := time.Now()
				if _, err := StopAll(b.Context(), fleet...); err != nil {
					b.Fatal(err)
				}
				over += time.Since(start) - grace
			}
			b.ReportMetric(over.Seconds()*1000/float64(b.N), "ms-over-grace")
		})
	}
}

func BenchmarkIdle(b *testing.B) {
	const n = 200
	inUse := func() (heap, stack float64) {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc), float64(m.StackInuse)
	}
	modes := map[string]*Options{"direct": nil}
	if path, err := exec.LookPath(keeperName); err == nil {
		modes["named-keeper"] = &Options{KeeperPath: path}
	}
	for name, opts := range modes {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				heap0, stack0 := inUse()
				fleet := startFleet(b, n, opts)
				heap, stack := inUse()
				b.ReportMetric((heap-heap0)/n, "heap-B/process")
				b.ReportMetric((stack-stack0)/n, "stack-B/process")
				if info, _ := native.Inspect(fleet[0].PID()); opts != nil {
					rollup, _ := os.ReadFile(procPath(info.Parent, "smaps_rollup"))
					_, pss, _ := strings.Cut(string(rollup), "\nPss:")
					var kib float64
					_, _ = fmt.Sscan(pss, &kib)
					b.ReportMetric(kib, "keeper-PSS-KiB")
				}
				_, _ = StopAll(ended(), fleet...)
			}
		})
	}
}
