// Package redact recognises credentials, and removes them from errors, logs and
// transcripts.
package redact

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/internal/plain"
)

// Mark stands in the place of each credential.
const Mark = "[redacted]"

// entrySize is what a secret costs beside its text.
const entrySize = 64

// A Store holds the secrets of one agent. The zero value is empty, and safe for
// concurrent use.
type Store struct {
	mu       sync.Mutex
	secrets  []string // longest first, so that none is left half hidden
	size     int
	replacer *strings.Replacer // built on first use
}

// Add has the values hidden from now on, also where JSON has escaped them.
func (s *Store) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		if value == "" || value == Mark {
			continue
		}
		for _, spelling := range spellings(value) {
			if i, known := slices.BinarySearchFunc(s.secrets, spelling, longestFirst); !known {
				s.secrets, s.replacer = slices.Insert(s.secrets, i, spelling), nil
				s.size += len(spelling) + entrySize
			}
		}
	}
}

func longestFirst(x, y string) int { return cmp.Or(len(y)-len(x), strings.Compare(x, y)) }

// Size returns about how many bytes the store holds.
func (s *Store) Size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

func (s *Store) hideKnown(text string) string {
	s.mu.Lock()
	if s.replacer == nil {
		pairs := make([]string, 0, 2*len(s.secrets))
		for _, secret := range s.secrets {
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
	text = hideURLs(s.hideKnown(text))
	if bare := plain.Strip(text); bare != text {
		if hidden := hideURLs(s.hideKnown(bare)); hidden != bare {
			return hidden
		}
	}
	return text
}

// Line is for text that is stored. It hides the known secrets, and the
// credentials in URLs and in variables and headers that are spelled out.
func (s *Store) Line(text string) string {
	text = s.hideKnown(text)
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
