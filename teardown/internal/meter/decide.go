package meter

import (
	"cmp"
	"slices"
	"time"
)

// Limits bound a tree and its guests together. Zero means no bound.
type Limits struct {
	Memory    int64
	Processes int
}

// Breach is one thing that must be done for a tree to fit its limits.
type Breach struct {
	// Used is the bytes of memory that the tree had, or its count of processes.
	Used int64
	// Victim is the process to kill. It is nil if there were too many processes.
	Victim *Process
	// Fatal says that the whole tree must end.
	Fatal bool
}

// decide returns what must be done about the live processes, in order.
func decide(limits Limits, live []Process) (breaches []Breach) {
	if limits.Processes > 0 && len(live) > limits.Processes {
		return []Breach{{Used: int64(len(live)), Fatal: true}}
	}
	used := totalMemory(live)
	if limits.Memory == 0 || used <= limits.Memory {
		return nil
	}
	// Of two that are equally large, the younger is the likelier to be a tool.
	live = slices.Clone(live)
	slices.SortFunc(live, func(a, b Process) int { return cmp.Or(cmp.Compare(b.Memory, a.Memory), byBirth(b.ID, a.ID)) })
	for i := 0; used > limits.Memory; i++ {
		breaches = append(breaches, Breach{Used: used, Victim: &live[i], Fatal: live[i].Leader})
		if live[i].Leader {
			break
		}
		used -= live[i].Memory
	}
	return breaches
}

func totalMemory(live []Process) (sum int64) {
	for _, p := range live {
		sum += p.Memory
	}
	return sum
}

// The pauses between samples. Each is the fastest times a power of two, and
// samples fall on its multiples, so that trees share their wake-ups.
const (
	fastestPace = 25 * time.Millisecond
	usualPace   = 8 * fastestPace
	slowestPace = 64 * fastestPace
)

// fastestGrowth is the rate, in bytes a second, at which a running tree is
// assumed to be able to take memory.
const fastestGrowth = 2 << 30

// nextPace returns the pause before a tree's next sample. It is at most twice
// the last pause.
func nextPace(last time.Duration, limits Limits, used int64, ran bool, trees int) time.Duration {
	want := usualPace
	switch {
	case limits == Limits{} && ran:
		want = max(want, time.Duration(trees)*2*time.Millisecond) // about 1% of a core for all of them
	case limits == Limits{}:
		want = slowestPace
	case ran:
		if limits.Processes > 0 {
			want = censusPace
		}
		if limits.Memory > 0 {
			want = time.Duration(min(float64(want), float64(limits.Memory-used)/fastestGrowth*float64(time.Second)))
		}
	}
	pace := fastestPace
	for 2*pace <= min(want, 2*last, slowestPace) {
		pace *= 2
	}
	return pace
}
