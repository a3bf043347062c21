package teardown

import (
	"os"
	"path/filepath"
	"testing"
)

// testCgroup returns a new cgroup, which must be left empty. Only the virtual
// machine of .ci/vm offers one.
func testCgroup(t *testing.T) string {
	t.Helper()
	root := os.Getenv("ACPDRIVE_TEST_CGROUP")
	if root == "" {
		t.Skip("cgroups are tested by .ci/vm")
	}
	dir, err := os.MkdirTemp(root, "test") //nolint:usetesting // it must be in the cgroup file system
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.Remove(dir); err != nil {
			t.Errorf("something is left in the cgroup: %v", err)
		}
	})
	return dir
}

func TestCgroupKillsTheToolAndKeepsTheLeader(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		s := startLimited(t, `$USE hold=100 & wait $! 2>/dev/null; echo status $?; `+linger, Limits{MemoryBytes: 50 * mib, Cgroup: testCgroup(t)}, nil, opts)
		s.skipTo("status 137")
		want := LimitKill{Limit: LimitMemory, Max: 50 * mib}
		equal(t, want, s.nextKill())
		report := s.stop()
		equal(t, []LimitKill{want}, report.LimitKills)
		equal(t, EvidenceCgroup, report.Evidence)
		equal(t, false, report.Resources.Partial)
		equal(t, nil, s.LimitErr())
	})
}

func TestCgroupKillOfTheLeaderIsALimitError(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		startLimited(t, daemon+`exec $USE hold=100`, Limits{MemoryBytes: 50 * mib, Cgroup: testCgroup(t)}, nil, opts).wantEndedBy(LimitMemory)
	})
}

func TestCgroupCountsProcessesAndCapsThreads(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		dir := testCgroup(t)
		s := startLimited(t, `$USE & echo $$; read _; `+inGroup+linger, Limits{Processes: 2, Cgroup: dir}, nil, opts)
		s.ready(2)
		equal(t, 2, len(s.members()))
		s.stdin.Close()
		equal(t, 3, s.wantEndedBy(LimitProcesses).LimitKills[0].Used)

		// With the cap lowered, the kernel refuses the fork.
		s = startLimited(t, `echo $$; read _; `+inGroup+linger, Limits{Processes: 2, Cgroup: dir}, nil, opts)
		s.ready(1)
		caps, _ := filepath.Glob(dir + "/acpdrive-*/pids.max")
		if text, err := os.ReadFile(caps[0]); err != nil || string(text) == "max\n" {
			t.Fatalf("pids.max is %q, %v", text, err)
		}
		equal(t, nil, os.WriteFile(caps[0], []byte("1"), 0))
		s.stdin.Close()
		equal(t, 0, s.wantEndedBy(LimitProcesses).LimitKills[0].Used)
	})
}

func TestCgroupEndsWhatNoScanFinds(t *testing.T) {
	s := startLimited(t, scrubbedDaemon+linger, Limits{Cgroup: testCgroup(t)}, nil, Options{})
	hidden := s.ready(2)
	s.wantMembers(s.PID(), hidden[0])
	report := s.stop()
	equal(t, hidden, pidsOf(report.Swept))
	equal(t, EvidenceCgroup, report.Evidence)
}

func TestCgroupIsSharedWithTheTreesWithin(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		host := startLimited(t, linger, Limits{MemoryBytes: 50 * mib, Cgroup: testCgroup(t)}, nil, opts)
		host.ready(1)
		hog := startLimited(t, `exec $USE hold=100`, Limits{}, host.Process, opts)
		equal(t, LimitMemory, host.nextKill().Limit)
		await(t, "the guest's end", hog.Done())
		equal(t, EvidenceCgroup, hog.stop().Evidence)
		host.wantLingering()

		last := startLimited(t, linger, Limits{}, host.Process, opts)
		last.ready(1)
		host.stop()
		last.wantLingering()
		last.stop()
	})
}

func TestCgroupThatCannotServeIsAnErrorAndLeavesNothing(t *testing.T) {
	start := func(path, cgroup string) string {
		_, err := Start(Command{Path: path, Limits: Limits{MemoryBytes: 50 * mib, Cgroup: cgroup}}, nil)
		return errorText(err)
	}
	inner := filepath.Join(testCgroup(t), "inner")
	equal(t, nil, os.Mkdir(inner, 0o755))
	defer os.Remove(inner)
	contains(t, start("true", inner), "has not been given the memory controller")

	script := filepath.Join(t.TempDir(), "script")
	equal(t, nil, os.WriteFile(script, []byte("#!/missing\n"), 0o755))
	contains(t, start(script, testCgroup(t)), "interpreter")
}

func TestCgroupOfADeadHostIsRemovedByTheNext(t *testing.T) {
	dir := testCgroup(t)
	equal(t, nil, os.MkdirAll(dir+"/acpdrive-1/tree-1", 0o755))
	equal(t, nil, os.Mkdir(dir+"/acpdrive-theirs", 0o755))
	startLimited(t, linger, Limits{Cgroup: dir}, nil, Options{}).stop()
	equal(t, nil, os.Remove(dir+"/acpdrive-theirs"))
}
