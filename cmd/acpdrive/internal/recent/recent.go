// Package recent keeps a note of each session that the run command has
// prompted, so that a later run can go on with it. The agent keeps the history.
//
// Each note is a JSON file of its own, which is replaced in one step, so runs
// need no lock.
package recent

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/remotedir"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

const (
	// formatVersion changes only if an older release would misread a note.
	formatVersion = 1
	// maxNotes is how many are kept. The ones that were used longest ago go first.
	maxNotes = 1000
	// maxText is how much is kept of a prompt and of a reply.
	maxText = 2000
)

// A Session is one note. Its JSON is a stored format: keys may be added, and
// none renamed or removed.
type Session struct {
	Version int `json:"version"`
	// Agent is the name given to --agent, or else the agent's command line.
	Agent    string          `json:"agent"`
	UsedAt   time.Time       `json:"usedAt"`
	Bookmark driver.Bookmark `json:"bookmark"`
	// RemoteCwd is the agent's path for the bookmark's directory, if it has another.
	RemoteCwd string `json:"remoteCwd,omitempty"`
	// Prompt is the beginning of the last prompt, and Reply the end of its reply.
	Prompt string `json:"prompt"`
	Reply  string `json:"reply"`
}

// A Store is a folder of notes.
type Store struct{ dir string }

// In returns the store under a state folder.
func In(stateDir string) Store { return Store{filepath.Join(stateDir, "sessions")} }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// prefix begins the names of a directory's notes, however the directory is spelled.
func prefix(dir string) string {
	if remotedir.Is(dir) {
		return digest(dir) + "-"
	}
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		dir = target
	}
	return digest(dir) + "-"
}

// Save writes a note, in place of any earlier one of the same session.
func (st Store) Save(s Session) error {
	s.Version = formatVersion
	if len(s.Prompt) > maxText {
		s.Prompt = strings.ToValidUTF8(s.Prompt[:maxText], "") + "…"
	}
	if len(s.Reply) > maxText {
		s.Reply = "…" + strings.ToValidUTF8(s.Reply[len(s.Reply)-maxText:], "")
	}
	data, err := json.Marshal(s)
	if err == nil {
		err = os.MkdirAll(st.dir, 0o700)
	}
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(st.dir, ".new-*") // only its owner can read it
	if err != nil {
		return err
	}
	_, err = file.Write(append(data, '\n'))
	if err = errors.Join(err, file.Close()); err == nil {
		name := prefix(s.Bookmark.Dir) + digest(s.Agent+"\x00"+string(s.Bookmark.SessionID)) + ".json"
		err = os.Rename(file.Name(), filepath.Join(st.dir, name))
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	st.prune()
	return nil
}

// prune ignores errors: another run may be removing the same files.
func (st Store) prune() {
	entries, _ := os.ReadDir(st.dir)
	if len(entries) <= maxNotes {
		return
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	// Removing a tenth more spares the next runs this work.
	for _, file := range files[min(len(files), maxNotes-maxNotes/10):] {
		_ = os.Remove(filepath.Join(st.dir, file.Name()))
	}
}

// List returns the notes of the sessions in dir, or of all if dir is empty,
// the latest first. It also returns an error for each note that it cannot read.
func (st Store) List(dir string) (sessions []Session, problems []error) {
	entries, err := os.ReadDir(st.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, []error{err}
	}
	if dir != "" {
		dir = prefix(dir)
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), dir) || filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		if s, err := read(filepath.Join(st.dir, entry.Name())); err == nil {
			sessions = append(sessions, s)
		} else if !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, err)
		}
	}
	slices.SortFunc(sessions, func(a, b Session) int { return b.UsedAt.Compare(a.UsedAt) })
	return sessions, problems
}

func read(path string) (s Session, err error) {
	text, err := userfile.Read(path)
	if err != nil {
		return s, err
	}
	switch err := json.Unmarshal([]byte(text), &s); {
	case s.Version > formatVersion:
		return s, fmt.Errorf("%s: its version, %d, needs a later release", path, s.Version)
	case err != nil:
		return s, fmt.Errorf("%s: %w", path, err)
	case s.Bookmark.SessionID == "":
		return s, fmt.Errorf("%s: it names no session", path)
	}
	return s, nil
}
