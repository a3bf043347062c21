package stubagent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	storeFormat  = "acpdrive-stub-session"
	storeVersion = 1
	storeSuffix  = ".jsonl"
)

// A store is the directory of [Scenario.Store], or "" to store nothing. Each
// session has a file: a header line, then one line for each update of its
// history. An empty file only keeps an id from being used again.
type store string

type storedHeader struct {
	Format    string            `json:"format"`
	Version   int               `json:"version"`
	ID        string            `json:"sessionId"`
	Dir       string            `json:"cwd"`
	ExtraDirs []string          `json:"additionalDirectories,omitempty"`
	Title     string            `json:"title,omitempty"`
	Settings  map[string]string `json:"settings"`
	Origin    string            `json:"origin,omitempty"`
}

type storedSession struct {
	storedHeader
	history []jsontext.Value
}

func (s store) path(id string) string {
	return filepath.Join(string(s), url.QueryEscape(id)+storeSuffix)
}

// claim reserves an id. It reports false if any stub has done so before.
func (s store) claim(id string) (bool, error) {
	if s == "" {
		return true, nil
	}
	file, err := os.OpenFile(s.path(id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, file.Close()
}

// save replaces a session's file in one step, so a kill leaves the old or the new.
func (s store) save(known *session) error {
	if s == "" {
		return nil
	}
	data := append(encode(storedHeader{
		storeFormat, storeVersion, known.id, known.dir, known.extraDirs, known.title, known.settings, known.origin,
	}), '\n')
	for _, update := range known.history {
		data = append(append(data, update...), '\n')
	}
	file, err := os.CreateTemp(string(s), "*.tmp")
	if err != nil {
		return err
	}
	if err := writeAndClose(file, data); err != nil {
		return err
	}
	return os.Rename(file.Name(), s.path(known.id))
}

func (s store) append(id string, update jsontext.Value) error {
	if s == "" {
		return nil
	}
	file, err := os.OpenFile(s.path(id), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	return writeAndClose(file, append(slices.Clip(update), '\n'))
}

func writeAndClose(file *os.File, data []byte) error {
	_, err := file.Write(data)
	return errors.Join(err, file.Close())
}

func (s store) delete(id string) error {
	if s == "" {
		return nil
	}
	return os.WriteFile(s.path(id), nil, 0o600)
}

// read returns the stored sessions, with session-9 before session-10.
func (s store) read() ([]storedSession, error) {
	entries, err := os.ReadDir(string(s))
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(len(a.Name()), len(b.Name())) })
	var all []storedSession
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), storeSuffix) {
			continue
		}
		path := filepath.Join(string(s), entry.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if len(data) == 0 {
			continue
		}
		stored, err := parseStored(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, stored)
	}
	return all, nil
}

func parseStored(data []byte) (stored storedSession, err error) {
	header, rest, _ := bytes.Cut(data, []byte("\n"))
	if json.Unmarshal(header, &stored.storedHeader, lenient) != nil || stored.Format != storeFormat {
		return stored, errors.New("not a stored session")
	}
	if stored.Version != storeVersion {
		return stored, fmt.Errorf("version %d; this release reads version %d", stored.Version, storeVersion)
	}
	// A last line without a newline was cut short by a kill. An update is
	// stored before it is sent, so the client never saw that one.
	for line := range bytes.Lines(rest[:bytes.LastIndexByte(rest, '\n')+1]) {
		update := jsontext.Value(bytes.TrimSpace(line))
		if !update.IsValid(lenient) {
			return stored, fmt.Errorf("line %d is not JSON", len(stored.history)+2)
		}
		stored.history = append(stored.history, update)
	}
	return stored, nil
}

// checkStore ends the stub if the store has failed.
func (a *agent) checkStore(err error) {
	if err != nil {
		a.stop(fmt.Errorf("store: %w", err))
	}
}

// readStore updates the sessions that are not open here, which another stub
// may have made, changed or deleted. The caller holds a.mu.
func (a *agent) readStore() {
	if a.store == "" {
		return
	}
	all, err := a.store.read()
	a.checkStore(err)
	a.sessions = slices.DeleteFunc(a.sessions, func(s *session) bool {
		return !s.open && s.origin != s.id && !slices.ContainsFunc(all, func(stored storedSession) bool { return stored.ID == s.id })
	})
	for _, stored := range all {
		s := a.session(stored.ID)
		if s == nil {
			s = a.addSession(stored.ID)
		}
		if s.open {
			continue
		}
		s.dir, s.extraDirs, s.title, s.origin, s.history = stored.Dir, stored.ExtraDirs, stored.Title, stored.Origin, stored.history
		maps.Copy(s.settings, stored.Settings)
	}
}
