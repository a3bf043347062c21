package updates

import (
	"strings"
	"unicode/utf16"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/internal/chunktext"
	"github.com/acpdrive/acpdrive/internal/jsonscan"
)

// An agent in JavaScript may cut its text between the two UTF-16 halves of a
// character. Each half alone decodes to U+FFFD. So the Decoder replaces a U+FFFD
// at either end of a chunk with a mark that holds the half, and the session's
// Joiner takes the marks out again. A mark is the half's code unit in the three
// bytes that UTF-8 would use. That is invalid UTF-8, so no decoded text has one.

const (
	replacement = "\uFFFD"
	markLen     = len(replacement)
)

func isHigh(r rune) bool { return 0xd800 <= r && r < 0xdc00 }
func isLow(r rune) bool  { return 0xdc00 <= r && r < 0xe000 }

func mark(half rune) string {
	return string([]byte{0xed, 0x80 | byte(half>>6)&0x3f, 0x80 | byte(half)&0x3f})
}

// markAt returns the half whose mark is at s[i:]. Anything else gives a value
// that is neither high nor low.
func markAt(s string, i int) rune {
	if i < 0 || len(s)-i < markLen || s[i] != 0xed {
		return 0
	}
	return 0xd000 | rune(s[i+1]&0x3f)<<6 | rune(s[i+2]&0x3f)
}

// textChunk returns the chunk and its block if u is a chunk of text. The three
// kinds of chunk differ only in name.
func textChunk(u acp.Update) (chunk *acp.AgentMessageChunk, block *acp.TextContent) {
	switch u := u.(type) {
	case *acp.AgentMessageChunk:
		chunk = u
	case *acp.AgentThoughtChunk:
		chunk = (*acp.AgentMessageChunk)(u)
	case *acp.UserMessageChunk:
		chunk = (*acp.AgentMessageChunk)(u)
	default:
		return nil, nil
	}
	block, _ = chunk.Content.(*acp.TextContent)
	return chunk, block
}

// markHalves marks the halves at the ends of u's text. The JSON of u is at path
// in data.
func markHalves(u acp.Update, data []byte, path ...string) {
	_, block := textChunk(u)
	if block == nil || !strings.HasPrefix(block.Text, replacement) && !strings.HasSuffix(block.Text, replacement) {
		return
	}
	s := jsonscan.New(data)
	for _, key := range path {
		s, _ = s.Member(key)
	}
	s, _ = s.Member("content")
	var first, last rune
	chunktext.Read(&s, func(piece jsonscan.Text) {
		if piece.Len() > 0 {
			var start rune
			if start, last = piece.Edges(); first == 0 {
				first = start
			}
		}
	})
	if rest, ok := strings.CutPrefix(block.Text, replacement); ok && isLow(first) {
		block.Text = mark(first) + rest
	}
	if rest, ok := strings.CutSuffix(block.Text, replacement); ok && isHigh(last) {
		block.Text = rest + mark(last)
	}
}

// A Joiner joins the characters that are split over two chunks of one session,
// or of one of its subagents. Every update from a Decoder must pass through one
// before a consumer sees it. The zero value is ready to use.
type Joiner struct {
	waiting map[stream]firstHalf
}

type stream struct {
	session acp.SessionID
	kind    acp.UpdateKind
}

type firstHalf struct {
	high    rune
	message acp.MessageID
}

// Join holds back a first half at the end of n's text, and puts the whole
// character at the start of the next chunk of the same kind. A half with no
// partner becomes U+FFFD.
func (j *Joiner) Join(n *acp.SessionNotification) {
	chunk, block := textChunk(n.Update)
	if block == nil || block.Text == "" {
		return
	}
	text := block.Text
	low, high := markAt(text, 0), markAt(text, len(text)-markLen)
	if len(j.waiting) == 0 && !isLow(low) && !isHigh(high) {
		return
	}
	key := stream{n.SessionID, n.Update.UpdateKind()}
	earlier, waited := j.waiting[key]
	if delete(j.waiting, key); isHigh(high) {
		if j.waiting == nil {
			j.waiting = map[stream]firstHalf{}
		}
		j.waiting[key] = firstHalf{high, chunk.MessageID}
		text = text[:len(text)-markLen]
	}
	if isLow(low) {
		text = string(utf16.DecodeRune(earlier.high, low)) + text[markLen:]
	} else if waited {
		text = replacement + text
	}
	block.Text = text
}

// Flush returns a chunk with U+FFFD for each half that still waits.
func (j *Joiner) Flush() (chunks []*acp.SessionNotification) {
	for key, half := range j.waiting {
		chunk := &acp.AgentMessageChunk{Content: &acp.TextContent{Text: replacement}, MessageID: half.message}
		n := &acp.SessionNotification{SessionID: key.session, Update: chunk}
		switch key.kind {
		case acp.KindAgentThoughtChunk:
			n.Update = (*acp.AgentThoughtChunk)(chunk)
		case acp.KindUserMessageChunk:
			n.Update = (*acp.UserMessageChunk)(chunk)
		}
		chunks = append(chunks, n)
	}
	j.waiting = nil
	return chunks
}
