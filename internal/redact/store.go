// Package redact recognises credentials, and removes them from errors, logs and
// transcripts.
package redact

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/internal/plain"
)

// Mark stands in the place of each credential.
const Mark = "[redacted]"

// maxLearnedBytes bounds the secrets that are known only from earlier frames.
const maxLearnedBytes = 1 << 20

// cost is about how many bytes a secret takes in a store.
func cost(secret string) int { return len(secret) + 64 }

// A Store holds the secrets of one agent. The zero value is empty, and safe for
// concurrent use.
type Store struct {
	mu          sync.Mutex
	holders     map[string]int // for each secret, how many scopes and lists have it
	lingering   []string       // from closed scopes, oldest first
	learned     []string       // from frames, oldest first
	learnedSize int
	size        int
	replacer    *strings.Replacer // built on first use
}

// Add has the values hidden for good, also where JSON has escaped them.
func (s *Store) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for secret := range spellingsOf(values) {
		s.hold(secret)
	}
}

// learn is Add for values found in a frame. One that is known already keeps its
// lifetime. It reports whether any was new.
func (s *Store) learn(values []string) (learned bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for secret := range spellingsOf(values) {
		if s.holders[secret] == 0 {
			s.hold(secret)
			s.learned, s.learnedSize, learned = append(s.learned, secret), s.learnedSize+cost(secret), true
		}
	}
	return learned
}

// trimLearned forgets the oldest of what learn added, down to the bound.
func (s *Store) trimLearned() {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for ; s.learnedSize > maxLearnedBytes; n++ {
		s.learnedSize -= cost(s.learned[n])
		s.drop(s.learned[n])
	}
	s.learned = slices.Delete(s.learned, 0, n)
}

func spellingsOf(values []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, value := range values {
			if value == "" || value == Mark {
				continue
			}
			for _, spelling := range spellings(value) {
				if !yield(spelling) {
					return
				}
			}
		}
	}
}

func (s *Store) hold(secret string) {
	if s.holders == nil {
		s.holders = map[string]int{}
	}
	if s.holders[secret]++; s.holders[secret] == 1 {
		s.size, s.replacer = s.size+cost(secret), nil
	}
}

func (s *Store) drop(secret string) {
	if s.holders[secret]--; s.holders[secret] == 0 {
		delete(s.holders, secret)
		s.size, s.replacer = s.size-cost(secret), nil
	}
}

// longestFirst is the order in which no secret is left half hidden.
func longestFirst(x, y string) int { return cmp.Or(len(y)-len(x), strings.Compare(x, y)) }

// Size returns about how many bytes the store holds.
func (s *Store) Size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

// Known hides only the known secrets. It is for text whose URLs must still
// work, such as a link to sign in with.
func (s *Store) Known(text string) string {
	s.mu.Lock()
	if s.replacer == nil {
		pairs := make([]string, 0, 2*len(s.holders))
		for _, secret := range slices.SortedFunc(maps.Keys(s.holders), longestFirst) {
			pairs = append(pairs, secret, Mark)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	replacer := s.replacer
	s.mu.Unlock()
	return replacer.Replace(text)
}

// Text hides the known secrets and the credentials in URLs. It keeps control
// sequences, unless one stands inside a secret: whoever dropped it later would
// put the secret together again.
func (s *Store) Text(text string) string {
	if text == "" {
		return ""
	}
	text = hideURLs(s.Known(text))
	if bare := plain.Strip(text); bare != text {
		if hidden := hideURLs(s.Known(bare)); hidden != bare {
			return hidden
		}
	}
	return text
}

// Line is for text that is stored. It hides the known secrets, and the
// credentials in URLs and in variables and headers that are spelled out.
func (s *Store) Line(text string) string {
	text = s.Known(text)
	if strings.Contains(text, "=") {
		text = hideValues(variablePattern(), text)
	}
	if strings.Contains(text, ":") {
		text = hideValues(headerPattern(), text)
	}
	return hideURLs(text)
}

// JSON applies Text to each decoded string and number in data, and strips their
// control sequences. What is not JSON is dropped.
func (s *Store) JSON(data []byte) []byte {
	if len(data) == 0 {
		return nil
	}
	var out bytes.Buffer
	in, cleaned := jsontext.NewDecoder(bytes.NewBuffer(data), lenient), jsontext.NewEncoder(&out, lenient)
	for {
		token, err := in.ReadToken()
		if err != nil {
			return nil
		}
		if kind := token.Kind(); kind == '"' || kind == '0' {
			text := token.String()
			if clean := plain.Strip(s.Text(text)); clean != text {
				token = jsontext.String(clean)
			}
		}
		if cleaned.WriteToken(token) != nil {
			return nil
		}
		if in.StackDepth() == 0 {
			return bytes.TrimSpace(out.Bytes())
		}
	}
}
