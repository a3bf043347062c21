package stubagent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/internal/redact"
)

// ignoredPaths are not compared. They differ between runs, or between releases
// of a client, without changing what the agent would do. If the client has lost
// a capability, the replay fails where the agent uses it.
var ignoredPaths = []string{
	"id", "params.requestId", "params.clientInfo", "params.clientCapabilities", "params.info", "params.capabilities",
	"error.message", "error.data",
}

// compare says how a live frame differs from the recorded one, if it does.
func (p *player) compare(c *recordedFrame, live []byte) error {
	var changes []string
	if c.Method != parseMessage(live).Method || !jsontext.Value(c.Frame).IsValid(lenient) || !jsontext.Value(live).IsValid(lenient) {
		changes = []string{fmt.Sprintf("  - %s\n  + %s", shown(c.Frame), shown(live))}
	} else if recorded := p.names.apply(c.Frame); len(diff("", recorded, live)) > 0 {
		// The diff ends up in logs, so it is made again without credentials.
		if changes = diff("", recorded, redacted(live)); len(changes) == 0 {
			changes = []string{"  in a redacted value"}
		}
	}
	if len(changes) == 0 {
		return nil
	}
	const most = 10
	if more := len(changes) - most; more > 0 {
		changes = append(changes[:most], fmt.Sprintf("  and %d more", more))
	}
	what := cmp.Or(c.Method, "the answer to "+c.answers)
	return fmt.Errorf("line %d: the client departs from the recording at %s (- recorded, + sent):\n%s", c.Line, what, strings.Join(changes, "\n"))
}

// diff lists the places at which two values differ.
func diff(path string, recorded, live jsontext.Value) []string {
	if slices.Contains(ignoredPaths, path) || strings.HasSuffix(path, "._meta") || isEmpty(recorded) && isEmpty(live) {
		return nil
	}
	kind := recorded.Kind()
	if kind == live.Kind() && (kind == '{' || kind == '[') {
		want, got := parts(recorded), parts(live)
		all := maps.Clone(want)
		maps.Copy(all, got)
		var changes []string
		for _, name := range slices.Sorted(maps.Keys(all)) {
			changes = append(changes, diff(strings.TrimPrefix(path+"."+name, "."), want[name], got[name])...)
		}
		return changes
	}
	if kind == live.Kind() && fits(textAt(recorded, ""), textAt(live, "")) {
		return nil
	}
	return []string{fmt.Sprintf("  %s\n  - %s\n  + %s", path, excerpt(recorded, live), excerpt(live, recorded))}
}

// isEmpty lets a client spell "nothing" as absent, null, [] or {}.
func isEmpty(value jsontext.Value) bool {
	switch value.Kind() {
	case '{', '[':
		inside := parts(value)
		delete(inside, "_meta")
		return len(inside) == 0
	}
	return value == nil || value.Kind() == 'n'
}

// parts splits a valid object by name, or an array by index.
func parts(value jsontext.Value) map[string]jsontext.Value {
	members := map[string]jsontext.Value{}
	var elements []jsontext.Value
	if value.Kind() == '{' {
		_ = json.Unmarshal(value, &members, lenient)
	} else {
		_ = json.Unmarshal(value, &elements, lenient)
	}
	for i, element := range elements {
		members[strconv.Itoa(i)] = element
	}
	return members
}

// fits lets any text stand where the recording was redacted.
func fits(recorded, live string) bool {
	kept := strings.Split(recorded, redact.Mark)
	if len(kept) == 1 {
		return recorded == live
	}
	rest, found := strings.CutPrefix(live, kept[0])
	for i := 1; found && i < len(kept)-1; i++ {
		_, rest, found = strings.Cut(rest, kept[i])
	}
	return found && strings.HasSuffix(rest, kept[len(kept)-1])
}

// excerpt shows value around the first byte at which it differs from other.
func excerpt(value, other []byte) string {
	const lead, width = 60, 300
	if value == nil {
		return "(nothing)"
	}
	same := 0
	for same < min(len(value), len(other)) && value[same] == other[same] {
		same++
	}
	text := string(value)
	if len(text) > width && same > lead {
		text = "…" + text[same-lead:]
	}
	if len(text) > width {
		text = text[:width] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

func shown(frame []byte) string { return excerpt(redacted(frame), nil) }

func redacted(frame []byte) []byte {
	if clean, err := new(redact.Store).Frame(frame); err == nil {
		return clean
	}
	return fmt.Appendf(nil, "%q", frame)
}
