//go:build linux

package integration_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/internal/testing/nstest"
	"github.com/acpdrive/acpdrive/teardown"
)

var (
	soakCount = flag.Int("soak", 300, "teardowns in TestSoak")
	soakSeed  = flag.Uint64("soak.seed", 1, "seed of TestSoak")
)

const (
	soakWorkers = 8
	soakGrace   = 10 * time.Millisecond
	soakPIDs    = 150 // the PID counter is sent back below this at each start
)

// soakTree is a shell script. It prints a line for each process that is ready.
// A process that is not ended stays until the test closes descriptor 2.
type soakTree struct {
	script    string
	ready     int  // lines to wait for; with 0, teardown races the forks
	exits     bool // the leader exits unasked
	needsKeep bool // only a keeper can find it all
}

const (
	soakStay     = `echo; exec cat <&2`
	soakStubborn = `trap "" TERM; ` + soakStay
)

var soakTrees = []soakTree{
	{script: `exit 0`, exits: true},
	{script: `sh -c '` + soakStubborn + `' & exit 0`, exits: true},
	{script: `(setsid sh -c '` + soakStubborn + `' &); exit 0`, exits: true},
	{script: `echo; read _`, ready: 1},
	{script: `sh -c '` + soakStubborn + `' & echo; read _`, ready: 2},
	{script: `sh -c '` + soakStay + `' & ` + soakStay, ready: 2},
	{script: `sh -c '` + soakStubborn + `' & ` + soakStubborn, ready: 2},
	{script: `(setsid sh -c '` + soakStay + `' &); echo; read _`, ready: 2},
	{script: `env -i setsid sh -c '` + soakStubborn + `' & echo; read _`, ready: 2},
	{script: `(setsid sh -c '(` + soakStubborn + `) &' &); (cat <&2 &); read _`},
	{script: `(env -i setsid sh -c '` + soakStubborn + `' &); echo; read _`, ready: 2, needsKeep: true},
}

// soakSubject starts a tree. exited closes once the leader's PID is free.
type soakSubject func(cmd teardown.Command, keeper bool) (pid int, exited <-chan struct{}, stop func() error, err error)

func guardedSubject(cmd teardown.Command, keeper bool) (int, <-chan struct{}, func() error, error) {
	p, err := teardown.Start(cmd, &teardown.Options{ExitGrace: soakGrace, TermGrace: soakGrace, KillWait: time.Minute, Keeper: keeper})
	if err != nil {
		return 0, nil, nil, err
	}
	return p.PID(), p.Done(), func() error {
		_, err := p.Stop(context.Background())
		return err
	}, nil
}

// naiveSubject is the usual way: a goroutine in Wait, and a signal to the group.
func naiveSubject(c teardown.Command, _ bool) (int, <-chan struct{}, func() error, error) {
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return 0, nil, nil, err
	}
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	return cmd.Process.Pid, exited, func() error {
		c.Hangup()
		for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			select {
			case <-exited:
			case <-time.After(soakGrace):
			}
			_ = syscall.Kill(-cmd.Process.Pid, sig)
		}
		return nil
	}, nil
}

// soak judges a subject with two oracles that owe nothing to the scanner. All
// processes of a tree hold one pipe, so only EOF shows that none leaked. A
// bystander is a cat that TERM or KILL would end, so only status 0 shows that
// it was spared.
type soak struct {
	subject  soakSubject
	patience time.Duration // for EOF; a leaked process never exits by itself
	lifeline *os.File

	// forking keeps one tree's pipe out of another's half-started child, and
	// gives NextPID a chance.
	forking sync.Mutex

	teardowns, kept, bystanders, onLeaderPID, signalled, leaked atomic.Int64
}

func (s *soak) String() string {
	return fmt.Sprintf("%d teardowns (%d with a keeper): %d leaked; %d bystanders (%d on a dead leader's PID): %d signalled",
		s.teardowns.Load(), s.kept.Load(), s.leaked.Load(), s.bystanders.Load(), s.onLeaderPID.Load(), s.signalled.Load())
}

func (s *soak) run(t *testing.T, count int) {
	lifeline, holder, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { lifeline.Close(); holder.Close() })
	s.lifeline = lifeline
	var next atomic.Int64
	var workers sync.WaitGroup
	for range soakWorkers {
		workers.Go(func() {
			// Each bystander stays through its worker's next few teardowns.
			var standing []func()
			for i := next.Add(1); i <= int64(count) && !t.Failed(); i = next.Add(1) {
				dismiss, err := s.once(rand.New(rand.NewPCG(*soakSeed, uint64(i))))
				if err != nil {
					t.Errorf("teardown %d: %v", i, err)
					break
				}
				if standing = append(standing, dismiss); len(standing) > 3 {
					standing[0]()
					standing = standing[1:]
				}
			}
			for _, dismiss := range standing {
				dismiss()
			}
		})
	}
	workers.Wait()
	t.Log(s)
}

// once starts and stops a tree, and returns what dismisses its bystander.
func (s *soak) once(random *rand.Rand) (dismiss func(), err error) {
	tree := soakTrees[random.IntN(len(soakTrees))]
	keeper := tree.needsKeep || random.IntN(20) == 0

	s.forking.Lock()
	stdin, feed, err1 := os.Pipe()
	out, stdout, err2 := os.Pipe()
	err3 := nstest.NextPID(3 + random.IntN(soakPIDs))
	pid, exited, stop, err4 := s.subject(teardown.Command{
		Path: "sh", Args: []string{"-c", tree.script},
		Stdin: stdin, Stdout: stdout, Stderr: s.lifeline, Hangup: func() { feed.Close() },
	}, keeper)
	stdin.Close()
	stdout.Close()
	s.forking.Unlock()
	defer feed.Close()
	defer out.Close()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}

	_ = out.SetReadDeadline(time.Now().Add(time.Minute))
	_, _ = io.ReadFull(out, make([]byte, tree.ready)) // the naive subject may kill it first
	if tree.exits {
		<-exited
	} else if err := stop(); err != nil {
		return nil, err
	}
	if dismiss, err = s.standBy(pid); err != nil {
		return nil, err
	}
	if err := stop(); err != nil {
		return nil, err
	}
	_ = out.SetReadDeadline(time.Now().Add(s.patience))
	if _, err := io.Copy(io.Discard, out); err != nil {
		s.leaked.Add(1)
	}
	s.teardowns.Add(1)
	if keeper {
		s.kept.Add(1)
	}
	return dismiss, nil
}

// standBy starts a bystander that leads a session, on pid if it can.
func (s *soak) standBy(pid int) (dismiss func(), err error) {
	s.forking.Lock()
	defer s.forking.Unlock()
	cmd := exec.Command("cat")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	feed, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(nstest.NextPID(pid), cmd.Start()); err != nil {
		return nil, err
	}
	s.bystanders.Add(1)
	if cmd.Process.Pid == pid {
		s.onLeaderPID.Add(1)
	}
	return func() {
		feed.Close()
		if cmd.Wait() != nil {
			s.signalled.Add(1)
		}
	}, nil
}

// The long run: go test ./integration -run 'TestSoak$' -soak 20000 -timeout 30m -v
func TestSoak(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	s := &soak{subject: guardedSubject, patience: 10 * time.Second}
	s.run(t, *soakCount)
	if s.leaked.Load() != 0 || s.signalled.Load() != 0 {
		t.Error("want nothing leaked and no bystander signalled")
	}
	if s.onLeaderPID.Load() == 0 {
		t.Error("no PID was reused, so the soak shows nothing")
	}
	// Signal 0 to -1 asks the kernel whether this namespace has any process
	// but init and us. Init may still have zombies to reap.
	for deadline := time.Now().Add(s.patience); syscall.Kill(-1, 0) == nil; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a process is left in the namespace")
		}
	}
}

func TestSoakFailsTheNaiveTeardown(t *testing.T) {
	if !nstest.Isolate(t) {
		return
	}
	s := &soak{subject: naiveSubject, patience: 50 * time.Millisecond}
	s.run(t, 100)
	if s.leaked.Load() == 0 || s.signalled.Load() == 0 {
		t.Error("want both leaks and signalled bystanders: the oracles are blind")
	}
}
