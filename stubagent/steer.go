package stubagent

import "slices"

const methodSteer = "_session/steering"

// steer hands a message to the session's running turn.
func (s *script) steer() (object, error) {
	e := s.exchange
	switch {
	case s.addSteer(e):
		return object{"outcome": "injected"}, nil
	case textAt(e.Params, "_meta.steering.idleBehavior") == "promptRequired":
		return object{"outcome": "promptRequired", "reason": "noRunningTurn"}, nil
	}
	// Like Claude and Codex, start a turn that no request owns.
	if err := s.answer(e, object{"outcome": "startedNewTurn"}, nil); err != nil {
		return nil, err
	}
	s.rememberPrompt(e)
	return nil, Say("${prompt}").run(s)
}

// addSteer reports false if the session has no turn that can take a steer.
func (a *agent) addSteer(e *exchange) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	turns := a.turnsBefore(e)
	i := slices.IndexFunc(turns, func(turn *exchange) bool {
		return !turn.ending && !turn.wasCancelled() && turn.accepted.Load() == a.v2.Load()
	})
	if i >= 0 {
		turns[i].steers = append(turns[i].steers, e)
		a.announce()
	}
	return i >= 0
}

// takeSteer returns the turn's oldest steer, or nil if there is none. With
// ending set, a turn that has none accepts no more.
func (s *script) takeSteer(ending bool) *exchange {
	turn := s.exchange
	s.mu.Lock()
	if len(turn.steers) == 0 {
		turn.ending = turn.ending || ending
		s.mu.Unlock()
		return nil
	}
	steer := turn.steers[0]
	turn.steers = turn.steers[1:]
	s.mu.Unlock()
	_ = until(s.life, steer.done) // so that "injected" is sent before the reply
	s.rememberPrompt(steer)
	turn.messages.Add(1)
	return steer
}

// playSteers replies to the steers that no step has taken. It runs just
// before a turn ends, and does nothing if the turn was cancelled.
func (s *script) playSteers() error {
	for !s.exchange.wasCancelled() {
		steer := s.takeSteer(true)
		if steer == nil {
			break
		}
		branch := s.branch()
		branch.prompt = steer.params.text()
		if err := branch.run(s.stepsFor(branch.prompt, nil)); err != nil {
			return err
		}
	}
	return nil
}

// AwaitSteer waits for the turn's next steer, which may have come already. Its
// text is ${answer.text} and its blocks are ${answer.prompt}. In ACP v1
// the scenario must set Steering.
type AwaitSteer struct {
	As string
}

func (a AwaitSteer) run(s *script) error {
	for {
		s.mu.Lock()
		next := s.arrival
		s.mu.Unlock()
		if steer := s.takeSteer(false); steer != nil {
			s.keep(a.As, encode(object{"text": steer.params.text(), "prompt": steer.params.Prompt}))
			return nil
		}
		if err := until(s.waitContext(), next); err != nil {
			return err
		}
	}
}
