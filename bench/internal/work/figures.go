package work

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Figures are in nanoseconds, bytes or counts.
type Figures map[Metric]float64

// A Metric names a figure.
type Metric string

// The metrics. All but the last three are of the client's process alone.
const (
	CPU          Metric = "cpu"     // user and system time
	Wall         Metric = "wall"    // elapsed time
	P50          Metric = "p50"     // the median time of a repetition
	Worst        Metric = "worst"   // the longest
	Latency      Metric = "latency" // the agent's median wait for an answer
	Allocs       Metric = "allocs"
	Peak         Metric = "peak" // the most resident memory, since the process began
	Heap         Metric = "heap" // live, after a collection
	Stack        Metric = "stack"
	Threads      Metric = "threads"
	Descriptors  Metric = "descriptors"
	ChildMemory  Metric = "childMemory" // a child's proportional set size
	ChildThreads Metric = "childThreads"
	Overshoot    Metric = "overshoot" // the memory that a tree had beyond its limit
)

// Repeat calls do warm times, and measures n calls more.
func Repeat(warm, n int, do func() error) (Figures, error) {
	for range warm {
		if err := do(); err != nil {
			return nil, err
		}
	}
	times := make([]float64, n)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	cpu, began := cpuTime(), time.Now()
	for i := range times {
		t := time.Now()
		if err := do(); err != nil {
			return nil, err
		}
		times[i] = float64(time.Since(t))
	}
	figures := Figures{CPU: float64(cpuTime() - cpu), Wall: float64(time.Since(began))}
	runtime.ReadMemStats(&after)
	figures[P50], figures[Worst] = Median(times), slices.Max(times)
	figures[Allocs], figures[Peak] = float64(after.Mallocs-before.Mallocs), PeakOf("self")
	return figures, nil
}

// Median returns the middle of values, which must not be empty.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Held returns what this process holds on to.
func Held() Figures {
	runtime.GC() // a sync.Pool outlives the first
	// What another goroutine allocates during a collection counts as live, though
	// it is garbage. The least of several has the least of that.
	var m runtime.MemStats
	heap := uint64(math.MaxUint64)
	for range 5 {
		runtime.GC()
		runtime.ReadMemStats(&m)
		heap = min(heap, m.HeapAlloc)
	}
	descriptors, _ := os.ReadDir("/proc/self/fd")
	return Figures{
		Heap: float64(heap), Stack: float64(m.StackInuse),
		Threads: procNumber("self/status", "Threads"), Descriptors: float64(len(descriptors)),
	}
}

// PeakOf returns the most memory that a live process has had resident.
// getrusage would count that of the parent before the exec.
func PeakOf(pid string) float64 { return procNumber(pid+"/status", "VmHWM") * 1024 }

// children returns the median memory and threads of this process's children.
func children() (memory, threads float64) {
	var sizes, counts []float64
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, status := range statuses {
		if pid := filepath.Base(filepath.Dir(status)); int(procNumber(pid+"/status", "PPid")) == os.Getpid() {
			sizes = append(sizes, procNumber(pid+"/smaps_rollup", "Pss")*1024)
			counts = append(counts, procNumber(pid+"/status", "Threads"))
		}
	}
	return Median(sizes), Median(counts)
}

// ProcField returns what follows a name and its colon in a file under /proc.
func ProcField(file, name string) string {
	text, _ := os.ReadFile("/proc/" + file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func procNumber(file, name string) (n float64) {
	_, _ = fmt.Sscan(ProcField(file, name), &n) // 0 for a process that has gone
	return n
}
