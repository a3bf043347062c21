package teardown

import (
	"errors"
	"fmt"
	"strings"
)

// ErrStillRunning is matched by the error of a teardown that could not end
// everything. [Report.Remaining] has the details.
var ErrStillRunning = errors.New("still running after KILL")

// ErrUnverified is matched by the error of a teardown that could not search for
// all of the tree, so that a process may be left. [Report.Unverified] has the cause.
var ErrUnverified = errors.New("could not verify that nothing is left running")

// Report says what a teardown did.
type Report struct {
	// PID is the leader's.
	PID int `json:"pid"`
	// Exit is how the leader ended.
	Exit ExitStatus `json:"exit"`
	// EndedBy is the last step taken before the leader exited. It is empty if
	// the leader could not be ended.
	EndedBy Step `json:"endedBy,omitempty"`
	// GroupSignals counts the signals sent to the leader's group, CONT included.
	GroupSignals int `json:"groupSignals"`
	// Swept lists the other processes that were signalled one by one and are gone.
	Swept []Survivor `json:"swept,omitempty"`
	// Remaining lists what could not be ended, the leader included.
	Remaining []Survivor `json:"remaining,omitempty"`
	// Evidence says how it is known that nothing else is left.
	Evidence Evidence `json:"evidence"`
	// Unverified is why a process may be left that Remaining does not list, such
	// as "the keeper died". It is empty if the search was complete, or was
	// turned off by KeepSurvivors.
	Unverified string `json:"unverified,omitempty"`
	// Degraded lists what the system refused when the tree was started, each with
	// what was lost by it. None of them is an error.
	Degraded []string `json:"degraded,omitempty"`
	// Confined is the confinement that was in force, or nil if none was asked for.
	Confined *Confined `json:"confined,omitempty"`
	// Resources is what the tree used. It is zero in a report from [Reap].
	Resources Resources `json:"resources,omitzero"`
	// LimitKills lists what was killed for [Command.Limits], in order.
	LimitKills []LimitKill `json:"limitKills,omitempty"`
}

func (r Report) err() error {
	names := make([]string, len(r.Remaining))
	for i, s := range r.Remaining {
		names[i] = s.String()
	}
	switch list := strings.Join(names, ", "); {
	case list != "" && r.Unverified != "":
		return fmt.Errorf("stop process %d: %w: %s; %w: %s", r.PID, ErrStillRunning, list, ErrUnverified, r.Unverified)
	case list != "":
		return fmt.Errorf("stop process %d: %w: %s", r.PID, ErrStillRunning, list)
	case r.Unverified != "":
		return fmt.Errorf("stop process %d: %w: %s", r.PID, ErrUnverified, r.Unverified)
	}
	return nil
}

// addUnverified adds a cause to r.Unverified.
func (r *Report) addUnverified(cause string) {
	if r.Unverified != "" {
		r.Unverified += "; "
	}
	r.Unverified += cause
}

// Step is a step of the ladder. More may be added.
type Step string

// The steps, in order.
const (
	StepNone   Step = "none"   // the leader exited unasked
	StepHangup Step = "hangup" // Command.Hangup
	StepTerm   Step = "term"   // TERM and CONT
	StepKill   Step = "kill"   // KILL
)

// Evidence says how a tree is known to be empty. More kinds may
// be added.
type Evidence string

// The kinds of evidence. Only a keeper's, a job's and a cgroup's are proof.
const (
	EvidenceNone   Evidence = "none"   // the sweep was off, failed or left something
	EvidenceScan   Evidence = "scan"   // a scan of all processes found none of ours
	EvidenceKeeper Evidence = "keeper" // the keeper, a subreaper, has no child left
	EvidenceJob    Evidence = "job"    // the Job Object is empty
	EvidenceCgroup Evidence = "cgroup" // the tree's cgroup is empty
)

// Survivor is a process that the sweep signalled, or that could not be ended.
type Survivor struct {
	// PID is 0 for processes that are known to exist but could not be caught.
	PID int `json:"pid"`
	// Name is the kernel's short name for it. The process chooses it, so it
	// may hold any bytes.
	Name string `json:"name,omitempty"`
	// Signal is the last signal sent to it, such as "SIGTERM".
	Signal string `json:"signal,omitempty"`
	// Problem is why the last signal could not be sent, if it could not.
	Problem string `json:"problem,omitempty"`
}

// String gives the PID, the quoted name and any problem.
func (s Survivor) String() string {
	text := fmt.Sprintf("pid %d", s.PID)
	if s.PID == 0 {
		text = "unnamed processes"
	}
	if s.Name != "" {
		text += fmt.Sprintf(" %q", s.Name)
	}
	if s.Problem != "" {
		text += " (" + s.Problem + ")"
	}
	return text
}

// Signal describes one signal that was sent.
type Signal struct {
	// PID is the process, or the leader of the group.
	PID int `json:"pid"`
	// Name is "SIGTERM", "SIGCONT" or "SIGKILL".
	Name string `json:"name"`
	// Group says that the whole group was signalled.
	Group bool `json:"group,omitempty"`
}

// ExitStatus is how a process ended.
type ExitStatus struct {
	// Code is the exit code. It is -1 if a signal ended the process, or if
	// the status is unknown: the process still runs, or something else in the
	// host waited for it.
	Code int `json:"code"`
	// Signal names the signal that ended the process, such as "SIGKILL".
	Signal string `json:"signal,omitempty"`
}

var unknownExit = ExitStatus{Code: -1}

// Success reports whether the process exited with status 0.
func (s ExitStatus) Success() bool { return s == ExitStatus{} }

// String reads "exited with status 3" or "killed by SIGKILL".
func (s ExitStatus) String() string {
	switch {
	case s.Signal != "":
		return "killed by " + s.Signal
	case s == unknownExit:
		return "exited with an unknown status"
	}
	return fmt.Sprintf("exited with status %d", s.Code)
}
