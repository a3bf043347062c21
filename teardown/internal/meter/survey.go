package meter

import "github.com/acpdrive/acpdrive/teardown/internal/proc"

// Survey returns the running processes of each tree, from one look at all of
// them. The trees need no Owner, and may be another host's.
func Survey(k proc.Kernel, g proc.Gauge, configs []Config) ([][]Process, error) {
	s := New(k, g)
	trees := make([]*Tree, len(configs))
	for i, cfg := range configs {
		trees[i] = s.Watch(cfg)
		s.trees[trees[i]] = struct{}{}
	}
	for _, err := range s.sample(trees, true) {
		return nil, err
	}
	live := make([][]Process, len(trees))
	for i, t := range trees {
		live[i] = s.divideShares(t.live())
	}
	return live, nil
}
