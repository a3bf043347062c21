package batch

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpdrive/acpdrive/internal/userfile"
)

// A Task is one prompt, for a session of its own.
type Task struct {
	ID, Prompt string
	// Dir is the session's directory.
	Dir string
	// Line is its place in the task file, from 1.
	Line int
}

// readTasks also returns the keys that it had no use for, sorted.
func readTasks(path, dir string) (tasks []Task, ignored []string, err error) {
	text, err := userfile.Read(path)
	if err != nil {
		return nil, nil, err
	}
	bad := problems{path: path}
	lines, unknown := map[string]int{}, map[string]bool{}
	for number, line := range userfile.Lines(text) {
		task := Task{Line: number}
		o, err := parseObject([]byte(line))
		if err == nil {
			err = task.fill(o, dir)
		} else if strings.Contains(line, "\r") {
			err = fmt.Errorf("%w; lines must end in LF or CRLF, not CR alone", err)
		}
		if first, taken := lines[task.ID]; taken {
			err = fmt.Errorf("duplicate id %q, first used on line %d", task.ID, first)
		} else if task.ID != "" {
			lines[task.ID] = number
		}
		bad.add(number, err)
		for key := range o {
			if key != "id" && key != "prompt" && key != "cwd" {
				unknown[key] = true
			}
		}
		tasks = append(tasks, task)
	}
	return tasks, slices.Sorted(maps.Keys(unknown)), bad.err()
}

func (t *Task) fill(o object, dir string) error {
	var errs [3]error
	t.ID, errs[0] = o.id()
	t.Prompt, errs[1] = o.required("prompt")
	if t.Dir, errs[2] = o.text("cwd"); !filepath.IsAbs(t.Dir) {
		t.Dir = filepath.Join(cmp.Or(dir, "."), t.Dir)
	}
	return cmp.Or(errs[:]...)
}

func checkDirs(path string, tasks []Task) error {
	bad, seen := problems{path: path}, map[string]error{}
	for _, task := range tasks {
		if _, ok := seen[task.Dir]; !ok {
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

// problems gathers what is wrong with a file, so that one edit can mend it all.
type problems struct {
	path  string
	first []string
	more  int
}

func (p *problems) add(line int, err error) {
	const shown = 20
	switch {
	case err == nil:
	case len(p.first) < shown:
		p.first = append(p.first, fmt.Sprintf("%s: line %d: %v", p.path, line, err))
	default:
		p.more++
	}
}

func (p *problems) err() error {
	if p.first == nil {
		return nil
	}
	text := strings.Join(p.first, "\n")
	if p.more > 0 {
		text += fmt.Sprintf("\n%s: and %d more", p.path, p.more)
	}
	return errors.New(text)
}
