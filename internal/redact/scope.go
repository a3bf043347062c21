package redact

import (
	"math"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/internal/plain"
)

// maxLingering is how many secrets of closed scopes stay hidden, since an agent
// may quote one a little later.
const maxLingering = 64

// A Scope holds secrets for a while, such as a session's life. The zero value is
// empty. The store's lock guards it.
type Scope struct {
	secrets map[string]bool
	size    int
	closed  bool
}

// AddTo has the values hidden until the scope is closed.
func (s *Store) AddTo(scope *Scope, values ...string) { s.AddWithin(scope, math.MaxInt, values...) }

// AddWithin is AddTo with a limit on the bytes that the scope holds. If the new
// values do not fit, it adds none and reports false.
func (s *Store) AddWithin(scope *Scope, limit int, values ...string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	fresh, size := map[string]bool{}, scope.size
	for secret := range spellingsOf(values) {
		if scope.closed || scope.secrets[secret] || fresh[secret] {
			continue
		}
		if fresh[secret], size = true, size+cost(secret); size > limit {
			return false
		}
	}
	for secret := range fresh {
		if scope.secrets == nil {
			scope.secrets = map[string]bool{}
		}
		scope.secrets[secret] = true
		s.hold(secret)
	}
	scope.size = size
	return true
}

// Close lets the store forget the scope's secrets, oldest first, as others take
// their place. It keeps those that stand in the text that stored returns, which
// is text that is yet to be redacted.
func (s *Store) Close(scope *Scope, stored func() string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for secret := range scope.secrets {
		if i := slices.Index(s.lingering, secret); i >= 0 {
			s.lingering = slices.Delete(s.lingering, i, i+1)
			s.drop(secret)
		}
		s.lingering = append(s.lingering, secret)
	}
	excess := len(s.lingering) - max(maxLingering, len(scope.secrets))
	*scope = Scope{closed: true}
	if excess <= 0 {
		return
	}
	text := stored()
	text += plain.Strip(text)
	s.lingering = slices.DeleteFunc(s.lingering, func(secret string) bool {
		if excess--; excess < 0 || strings.Contains(text, secret) {
			return false
		}
		s.drop(secret)
		return true
	})
}
