package work

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime/pprof"
	"time"
)

// A Job is the one argument of a client's process, as JSON.
type Job struct {
	Kind  string
	Agent []string // the agent's command
	Dir   string   // the session's directory
	Turn  Turn
	// The client does Warm of whatever the kind counts, and measures N more.
	Warm, N int

	// Only acpdrive heeds these.
	Protocol   int
	OnUpdate   bool
	Keeper     bool
	KeeperPath string
	Receipts   bool
	MaxMemory  int64
	Span       time.Duration // of a Watch
	Watchers   int
	Confine    bool // signals, and writes outside Dir

	Profile string // a file for a CPU profile
}

// The kinds of job that every client does.
const (
	Turns = "turns" // prompts to one agent
	Idle  = "idle"  // agents that have had one turn
	Start = "start" // an agent's whole life, with one turn
)

// The kinds of job that only acpdrive does.
const (
	Sessions = "sessions" // sessions of one agent, with a turn each at once
	Agents   = "agents"   // agents, with a turn each, then stopped at once
	Stop     = "stop"     // the stop alone, of which a tenth need KILL
	Slow     = "slow"     // prompts beside a consumer that sleeps over each update
	Watchers = "watchers" // prompts to a session that several loops watch
	Receipts = "receipts" // orphans to reap
	Abandon  = "abandon"  // the host that leaves those orphans
	Watch    = "watch"    // idle agents, for a Span
	Runaway  = "runaway"  // tools that grow until they are killed
	Batch    = "batch"    // tasks for the acpdrive command, which Agent starts with
)

// Grace is the time between TERM and KILL in a [Stop] job.
const Grace = time.Second

// A Sample is what a client prints, as JSON.
type Sample struct {
	Tally
	Figures Figures
}

// A Client is one agent with one session.
type Client interface {
	// Prompt returns when the consumer has had the turn's last update.
	Prompt(text string) error
	Close() error
}

// An Opener starts a Client whose consumer counts in the tally.
type Opener func(Job, *Tally) (Client, error)

// A Runner does a kind of job.
type Runner func(Job, *Tally) (Figures, error)

// Runners returns the kinds of job that need only a Client.
func Runners(open Opener) map[string]Runner {
	return map[string]Runner{Turns: open.turns, Idle: open.idle, Start: open.start}
}

// Main is a client's main function.
func Main(runners map[string]Runner) {
	log.SetFlags(0)
	if err := run(runners); err != nil {
		log.Fatal(err)
	}
}

func run(runners map[string]Runner) (err error) {
	var job Job
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &job) != nil || runners[job.Kind] == nil {
		return fmt.Errorf("want one job from the harness, got %q", os.Args[1:])
	}
	if job.Profile != "" {
		file, err := os.Create(job.Profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return err
		}
		defer file.Close()
		defer pprof.StopCPUProfile()
	}
	var sample Sample
	if sample.Figures, err = runners[job.Kind](job, &sample.Tally); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(sample)
}

// Command returns the job's agent, for a client that starts it with os/exec.
func (j Job) Command() *exec.Cmd {
	cmd := exec.Command(j.Agent[0], j.Agent[1:]...)
	cmd.Stderr = os.Stderr
	return cmd
}

func (open Opener) turns(job Job, tally *Tally) (Figures, error) {
	client, err := open(job, tally)
	if err != nil {
		return nil, err
	}
	prompt := job.Turn.String()
	figures, err := Repeat(job.Warm, job.N, func() error { return client.Prompt(prompt) })
	if err == nil {
		figures[Heap] = Held()[Heap]
	}
	return figures, errors.Join(err, client.Close())
}

func (open Opener) start(job Job, tally *Tally) (Figures, error) {
	return Repeat(job.Warm, job.N, func() error {
		client, err := open(job, tally)
		if err != nil {
			return err
		}
		return errors.Join(client.Prompt(job.Turn.String()), client.Close())
	})
}

// idle returns what the host holds for each agent.
func (open Opener) idle(job Job, tally *Tally) (_ Figures, err error) {
	var before Figures
	for i := range job.Warm + job.N {
		if i == job.Warm {
			before = Held()
		}
		client, failure := open(job, tally)
		if failure != nil {
			return nil, failure
		}
		defer func() { err = errors.Join(err, client.Close()) }()
		if err := client.Prompt(job.Turn.String()); err != nil {
			return nil, err
		}
	}
	figures := Held()
	for metric := range figures {
		figures[metric] = (figures[metric] - before[metric]) / float64(job.N)
	}
	if job.Keeper || job.KeeperPath != "" {
		figures[ChildMemory], figures[ChildThreads] = children()
	}
	return figures, nil
}
