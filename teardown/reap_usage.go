package teardown

import (
	"runtime"

	"github.com/acpdrive/acpdrive/teardown/internal/meter"
	"github.com/acpdrive/acpdrive/teardown/internal/proc"
)

// measure counts the processes and the memory of each tree that can be seen from
// here. The figures decide nothing, so a failure only leaves them out.
func (j *judge) measure(judged []judgedReceipt) {
	if runtime.GOOS == "windows" { // only its owner can list a job
		return
	}
	var visible []*judgedReceipt
	var configs []meter.Config
	for i := range judged {
		d := &judged[i]
		if d.Verdict == VerdictFailure || d.data.Realm != j.here || d.PID == 0 {
			continue
		}
		cfg := meter.Config{Leader: d.data.Leader, Marker: d.data.Marker}
		if owner, err := j.sys.Inspect(d.OwnerPID); err == nil && owner.Name == keeperName {
			cfg.Keeper = d.data.Owner
		}
		visible, configs = append(visible, d), append(configs, cfg)
	}
	trees, _ := meter.Survey(j.sys.Kernel, proc.NativeGauge{}, configs)
	for i, live := range trees {
		visible[i].Processes = len(live)
		for _, p := range live {
			visible[i].MemoryBytes += p.Memory
		}
	}
}
