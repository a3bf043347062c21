package redact

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Piece hides the known secrets in text that more will follow. It holds back an
// end that may begin a secret: put that before the next piece, or give it to
// [Store.Known] if none comes. Text with nothing to hide costs no allocation.
func (s *Store) Piece(text string) (shown, held string) {
	secrets := s.touching(text)
	if secrets == nil {
		return text, ""
	}
	slices.SortFunc(secrets, longestFirst)
	var out strings.Builder
	from := 0
	for at := 0; at < len(text) && held == ""; {
		rest := text[at:]
		switch i := slices.IndexFunc(secrets, func(secret string) bool { return overlap(rest, secret) }); {
		case i < 0:
			at++
		case len(secrets[i]) > len(rest):
			text, held = text[:at], rest
		default:
			out.WriteString(text[from:at])
			out.WriteString(Mark)
			at += len(secrets[i])
			from = at
		}
	}
	return out.String() + text[from:], held
}

// overlap reports whether one of two strings begins with the other.
func overlap(x, y string) bool { return strings.HasPrefix(x, y) || strings.HasPrefix(y, x) }

// touching returns the secrets that stand in text, or that its end begins.
func (s *Store) touching(text string) (secrets []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for secret := range s.holders {
		if strings.Contains(text, secret) || endBegins(text, secret) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

func endBegins(text, secret string) bool {
	for end := text[max(0, len(text)-len(secret)):]; ; end = end[1:] {
		i := strings.IndexByte(end, secret[0])
		if i < 0 {
			return false
		}
		if end = end[i:]; strings.HasPrefix(secret, end) {
			return true
		}
	}
}

// KnownJSON applies Known to each decoded string and number of a JSON value, and
// reports whether that changed any.
func (s *Store) KnownJSON(data []byte) (_ []byte, changed bool, err error) {
	var out bytes.Buffer
	in, cleaned := jsontext.NewDecoder(bytes.NewBuffer(data), lenient), jsontext.NewEncoder(&out, lenient)
	for {
		token, err := in.ReadToken()
		if err != nil {
			return nil, false, err
		}
		if kind := token.Kind(); kind == '"' || kind == '0' {
			text := token.String()
			if clean := s.Known(text); clean != text {
				token, changed = jsontext.String(clean), true
			}
		}
		if err := cleaned.WriteToken(token); err != nil || in.StackDepth() == 0 {
			return out.Bytes(), changed, err
		}
	}
}
