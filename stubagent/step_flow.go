package stubagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// If tests Value, and runs Then or Else. If Matches is set, Value must contain
// a match of that regular expression. Otherwise Value must equal Is.
type If struct {
	Value   string
	Is      string
	Matches string
	Then    Steps
	Else    Steps
}

func (c If) check() error {
	if c.Is != "" && c.Matches != "" {
		return errors.New(`give "is" or "matches", not both`)
	}
	_, err := regexp.Compile(c.Matches)
	return errors.Join(required("value", c.Value), err)
}

func (c If) run(s *script) error {
	value := s.text(c.Value)
	if c.Matches == "" && value == s.text(c.Is) || c.Matches != "" && regexp.MustCompile(c.Matches).MatchString(value) {
		return s.run(c.Then)
	}
	return s.run(c.Else)
}

// Repeat runs Steps a number of Times, or Forever, with ${i} counting from 0.
type Repeat struct {
	Times   int
	Forever bool
	Steps   Steps
}

func (r Repeat) check() error {
	if r.Forever == (r.Times > 0) || len(r.Steps) == 0 {
		return errors.New(`want "steps", and either "times" or "forever"`)
	}
	return nil
}

func (r Repeat) run(s *script) error {
	defer func(outer int) { s.round = outer }(s.round)
	for i := 0; r.Forever || i < r.Times; i++ {
		s.round = i
		if err := interruption(s.waitContext()); err != nil {
			return err
		}
		if err := s.run(r.Steps); err != nil {
			return err
		}
	}
	return nil
}

// Parallel runs its branches at once and waits for them all. Each has its own
// copy of the variables.
type Parallel []Steps

func (p Parallel) run(s *script) error {
	var group sync.WaitGroup
	errs := make([]error, len(p))
	for i, steps := range p {
		branch := s.branch()
		group.Go(func() { errs[i] = branch.run(steps) })
	}
	group.Wait()
	return cmp.Or(errs...)
}

// Sleep waits. In a file it is a Go duration, such as 1.5s.
type Sleep time.Duration

func (d Sleep) run(s *script) error { return sleep(s.waitContext(), time.Duration(d)) }

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	return until(ctx, timer.C)
}

// Await waits for a message of this method from the client. The first Await
// accepts any that came after the message that started the steps. A later Await
// accepts any that came after the one that the previous Await saw.
type Await string

func (a Await) check() error { return required("await", a) }

func (a Await) run(s *script) error {
	for {
		s.mu.Lock()
		latest, next := s.seen[string(a)].latest, s.arrival
		s.mu.Unlock()
		if latest > s.position {
			s.position = latest
			return nil
		}
		if err := until(s.waitContext(), next); err != nil {
			return err
		}
	}
}

// AwaitCancel waits until the turn or the request is cancelled. The cancel
// does not interrupt the steps after it.
type AwaitCancel struct{}

func (AwaitCancel) run(s *script) error {
	s.ignoresCancel = true
	return until(s.open, s.exchange.cancelled)
}

// Rendezvous is a barrier across stubs. It waits until Count Rendezvous steps
// with the same Dir have begun, which proves that they ran at the same time. A
// directory can be used for one barrier only.
type Rendezvous struct {
	Dir   string
	Count int
}

func (r Rendezvous) check() error {
	return errors.Join(required("dir", r.Dir), required("count", r.Count))
}

func (r Rendezvous) run(s *script) error {
	if err := r.meet(s.waitContext(), s.path(r.Dir)); err != nil {
		return fmt.Errorf("rendezvous: %w", err)
	}
	return nil
}

// meet has each arrival claim the lowest free number, so all have arrived
// when the last number exists, whatever else the directory holds.
func (r Rendezvous) meet(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	arrivalPath := func(n int) string { return dir + string(os.PathSeparator) + "arrival-" + strconv.Itoa(n) }
	for n := 1; ; n++ {
		if err := os.Mkdir(arrivalPath(n), 0o777); err == nil {
			break
		} else if !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	for {
		if _, err := os.Stat(arrivalPath(r.Count)); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

// Mark tells the test that the stub has reached a named point. See
// [Options.OnMark].
type Mark string

func (m Mark) check() error { return required("mark", m) }

func (m Mark) run(s *script) error {
	if s.options.OnMark != nil {
		s.options.OnMark(s.text(string(m)))
	}
	return nil
}

// Pause is a [Mark] at which the stub waits until the test releases it. See
// [Options.OnPause]. If no test is watching, it does nothing.
type Pause string

func (p Pause) check() error { return required("pause", p) }

func (p Pause) run(s *script) error {
	if err := Mark(p).run(s); err != nil || s.options.OnPause == nil {
		return err
	}
	s.options.OnPause(s.waitContext(), s.text(string(p)))
	return interruption(s.waitContext())
}
