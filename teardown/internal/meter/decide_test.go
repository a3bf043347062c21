package meter

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

func TestDecideKillsTheLargestAndNoMoreThanItMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var live []Process
		for i, memory := range rapid.SliceOfN(rapid.Int64Range(0, 20), 1, 8).Draw(t, "memory") {
			live = append(live, Process{ID: proc.Identity{PID: i + 1}, Usage: proc.Usage{Memory: memory}, Leader: i == 0})
		}
		limits := Limits{Memory: rapid.Int64Range(0, 80).Draw(t, "limit"), Processes: rapid.IntRange(0, 12).Draw(t, "processes")}
		breaches := decide(limits, live)
		if limits.Processes > 0 && len(live) > limits.Processes {
			if !slices.Equal(breaches, []Breach{{Used: int64(len(live)), Fatal: true}}) {
				t.Fatalf("too many processes gave %v", breaches)
			}
			return
		}
		fits := func() bool { return limits.Memory == 0 || totalMemory(live) <= limits.Memory }
		for i, b := range breaches {
			if fits() || b.Used != totalMemory(live) {
				t.Fatalf("breach %d is %+v, with %d in use", i, b, totalMemory(live))
			}
			live = slices.DeleteFunc(live, func(p Process) bool { return p.ID == b.Victim.ID })
			if slices.ContainsFunc(live, func(p Process) bool { return p.Memory > b.Victim.Memory || b.Fatal && p.Memory == b.Victim.Memory }) {
				t.Fatalf("%+v dies before a process that is larger, or as large and not the leader", b.Victim)
			}
			if b.Fatal != b.Victim.Leader || b.Fatal && i != len(breaches)-1 {
				t.Fatalf("breach %d of %d is %+v", i, len(breaches), b)
			}
			if b.Fatal {
				return
			}
		}
		if !fits() {
			t.Fatalf("%d is still in use", totalMemory(live))
		}
	})
}

func TestPaceFollowsTheRisk(t *testing.T) {
	const gib = 1 << 30
	for name, c := range map[string]struct {
		last   time.Duration
		limits Limits
		used   int64
		ran    bool
		trees  int
		want   time.Duration
	}{
		"idle, with no limit":        {slowestPace, Limits{}, 0, false, 1, slowestPace},
		"slowing down step by step":  {fastestPace, Limits{}, 0, false, 1, 2 * fastestPace},
		"running, with no limit":     {slowestPace, Limits{}, 0, true, 1, usualPace},
		"one of a thousand":          {slowestPace, Limits{}, 0, true, 1000, slowestPace},
		"idle at its limit":          {usualPace, Limits{Memory: gib}, gib, false, 1000, usualPace},
		"running far below it":       {usualPace, Limits{Memory: 1 << 62}, 0, true, 1000, usualPace},
		"running 256 MiB below it":   {usualPace, Limits{Memory: gib}, gib - 256<<20, true, 1, 4 * fastestPace},
		"running past it":            {usualPace, Limits{Memory: gib}, 2 * gib, true, 1, fastestPace},
		"running, limited in number": {usualPace, Limits{Processes: 9}, 0, true, 1, censusPace},
	} {
		if got := nextPace(c.last, c.limits, c.used, c.ran, c.trees); got != c.want {
			t.Errorf("%s: the pace is %v, want %v", name, got, c.want)
		}
	}
}
