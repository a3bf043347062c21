package teardown

import (
	"strings"
	"syscall"
	"testing"
)

func TestReleasedKeeperRunsNothingUnconfined(t *testing.T) {
	c, opts := Confinement{Reads: true}, Options{KeeperPath: releasedKeeper(t)}
	if !canEnforce(t, c, Options{}) {
		return
	}
	wantRefusal(t, native, c, opts, ErrCannotConfine, opts.KeeperPath, "older release", "confinement")
	wantNoChild(t)

	support, err := SupportedConfinement(&opts)
	equal(t, nil, err)
	equal(t, ConfinementSupport{Missing: support.Missing}, support)
	contains(t, support.Missing, "older release")

	c.BestEffort = true
	report := attempts(t, native, c, opts, prepared(t, ": >f"), map[string]bool{"cat f && mktemp -u": true})
	equal(t, EvidenceKeeper, report.Evidence)
	equal(t, &Confined{Warnings: report.Confined.Warnings}, report.Confined)
	contains(t, strings.Join(report.Confined.Warnings, "\n"), "older release")
}

func TestNamedKeeperIsAskedWhatItConfines(t *testing.T) {
	want, _ := SupportedConfinement(nil)
	got, err := SupportedConfinement(&Options{KeeperPath: selfForTests(t)})
	equal(t, nil, err)
	equal(t, want, got)
	if _, err := SupportedConfinement(&Options{KeeperPath: "true"}); err == nil && want.Reads {
		t.Error("a program that is no keeper gave an answer")
	}
	wantNoChild(t)
}

func TestKeeperRefusesAFeatureOfALaterRelease(t *testing.T) {
	job := keeperJob{Version: keeperVersion, Attr: new(syscall.SysProcAttr), Needs: []keeperFeature{featureConfine, "teleport"}}
	contains(t, newKeeperError(job.check()).refusalOf(job, "path").Error(), "has no teleport")
}

func TestConfinedTreeStartsInItsCgroupAndCannotLeave(t *testing.T) {
	inBothModes(t, func(t *testing.T, opts Options) {
		dir := testCgroup(t)
		cmd := sh(`(echo 0 >` + dir + `/../cgroup.procs) 2>/dev/null; echo $?; ` + linger)
		cmd.Limits.Cgroup, cmd.Confine = dir, Confinement{Writes: true, BestEffort: true}
		s := startOn(t, native, cmd, opts)
		if s.line() == "0" {
			t.Error("a process left the cgroup")
		}
		s.ready(1)
		equal(t, EvidenceCgroup, s.stop().Evidence)
	})
}
