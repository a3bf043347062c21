package tasklist

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/remotedir"
	"github.com/acpdrive/acpdrive/internal/userfile"
)

const (
	// MaxBytes is the size of the largest list.
	MaxBytes = 128 << 20
	maxTasks = 1_000_000
)

// A Task is one prompt, for a session of its own.
type Task struct {
	ID, Prompt string
	// Dir is the session's directory.
	Dir string
	// Line is where the task begins in the list, from 1.
	Line int
}

// PromptHash identifies the prompt. It ignores what an editor may change: line
// ends, the space around the text, and how Unicode spells a character.
func (t Task) PromptHash() string { return digest(t.Prompt) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(norm.NFKC.String(strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n"))))
	return fmt.Sprintf("%x", sum[:8])
}

// A List is the tasks of one file.
type List struct {
	// Name is the file's, for messages.
	Name  string
	Tasks []Task
	// Warnings are for the user to see.
	Warnings []string
}

// An entry is a task as it was written, in any form.
type entry struct {
	line            int
	id, prompt, cwd string
	ignored         []string // the keys or columns that a task has no use for
	err             error
}

// Parse reads a list, whose form it tells from the text. A task's directory is
// taken from dir unless it is absolute. The error names every bad task by line.
func Parse(name, text, dir string) (*List, error) {
	list := &List{Name: name}
	var entries iter.Seq[entry]
	switch start := strings.TrimLeft(text, " \t\r\n\ufeff"); {
	case start == "" || start[0] == '{':
		entries = jsonLines(text)
	case start[0] == '[':
		entries = jsonArray(text)
	default:
		t, err := findTable(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if t.hasTitle {
			list.warnf("ignoring what is above the header on line %d", t.headerLine)
		}
		entries = t.rows
	}
	return list, list.fill(entries, dir)
}

func (l *List) fill(entries iter.Seq[entry], dir string) error {
	const ignoredShown = 10
	bad := problems{name: l.Name}
	lines, copies, ignored := map[string]int{}, map[string]int{}, map[string]bool{}
	for e := range entries {
		if len(l.Tasks)+bad.count == maxTasks {
			return errors.Join(bad.err(), fmt.Errorf("%s: it has over %d tasks; split it", l.Name, maxTasks))
		}
		task, err := e.task(dir)
		if err == nil && task.ID == "" {
			// Equal tasks are numbered, so that each of them is run.
			task.ID = digest(e.cwd + "\x00" + strings.TrimSpace(e.prompt))
			if copies[task.ID]++; copies[task.ID] > 1 {
				task.ID = fmt.Sprintf("%s-%d", task.ID, copies[task.ID])
			}
		}
		if first, taken := lines[task.ID]; taken {
			err = fmt.Errorf("duplicate id %q, first used on line %d", task.ID, first)
		} else if task.ID != "" {
			lines[task.ID] = e.line
		}
		if bad.add(e.line, err); err == nil {
			l.Tasks = append(l.Tasks, task)
		}
		for _, key := range e.ignored {
			ignored[key] = true
		}
	}
	if len(l.Tasks) == 0 {
		l.Warnings = append(l.Warnings, l.Name+" holds no tasks")
	}
	if keys := slices.Sorted(maps.Keys(ignored)); len(keys) > 0 {
		l.warnf("ignoring the keys %q", keys[:min(len(keys), ignoredShown)])
	}
	return bad.err()
}

func (l *List) warnf(format string, args ...any) {
	l.Warnings = append(l.Warnings, l.Name+": "+fmt.Sprintf(format, args...))
}

func (e entry) task(dir string) (task Task, err error) {
	task = Task{Prompt: e.prompt, Line: e.line}
	if strings.TrimSpace(e.id) != "" {
		task.ID = e.id
	}
	switch {
	case e.err != nil:
		return task, e.err
	case strings.TrimSpace(e.prompt) == "":
		return task, errors.New(`"prompt" is missing or empty`)
	case remotedir.Is(dir) && strings.HasPrefix(e.cwd, "~"):
		return task, errors.New(`"cwd" starts with "~", but the remote agent's home is not known`)
	case remotedir.Is(dir):
		task.Dir = remotedir.From(dir, e.cwd)
		return task, nil
	}
	if task.Dir, err = userfile.ExpandHome(e.cwd); !filepath.IsAbs(task.Dir) {
		task.Dir = filepath.Join(dir, ".", task.Dir)
	}
	return task, err
}

// CheckDirs names each task whose directory cannot be used.
func (l *List) CheckDirs() error {
	bad, seen := problems{name: l.Name}, map[string]error{}
	for _, task := range l.Tasks {
		if _, ok := seen[task.Dir]; !ok && !remotedir.Is(task.Dir) {
			seen[task.Dir] = checkDir(task.Dir)
		}
		bad.add(task.Line, seen[task.Dir])
	}
	return bad.err()
}

func checkDir(dir string) error {
	info, err := os.Stat(dir)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return fmt.Errorf("directory %q: %w", dir, pathErr.Err)
	}
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("directory %q: not a directory", dir)
	}
	return err
}

// problems gathers what is wrong with a list, so that one edit can fix it all.
type problems struct {
	name  string
	first []string
	count int
}

func (p *problems) add(line int, err error) {
	const shown = 20
	if err == nil {
		return
	}
	if p.count++; p.count <= shown {
		p.first = append(p.first, fmt.Sprintf("%s: line %d: %v", p.name, line, err))
	}
}

func (p *problems) err() error {
	if p.count == 0 {
		return nil
	}
	text := strings.Join(p.first, "\n")
	if more := p.count - len(p.first); more > 0 {
		text += fmt.Sprintf("\n%s: and %d more", p.name, more)
	}
	return errors.New(text)
}
