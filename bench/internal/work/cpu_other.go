//go:build !unix

package work

import "time"

func cpuTime() time.Duration { panic("the benchmarks run on Linux only") }
