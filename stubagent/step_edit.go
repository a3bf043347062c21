package stubagent

import (
	"os"
	"path/filepath"
)

// EditFile has the stub write a file itself, as most real agents do, and make
// any missing directories. A relative path starts at the session's directory.
//
// A failure does not end the stub. It is in ${answer.error.message}, and it
// fails the [Tool] that the step is in.
type EditFile struct {
	Path    string
	Content string
	// Append adds Content to the end of the file instead of replacing the file.
	Append bool
	As     string
}

func (e EditFile) check() error { return required("path", e.Path) }

func (e EditFile) run(s *script) error {
	s.keepOutcome(e.As, encode(object{"result": object{}}), e.write(s.path(e.Path), s.text(e.Content)))
	return nil
}

func (e EditFile) write(path, content string) error {
	dir, _ := filepath.Split(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	mode := os.O_TRUNC
	if e.Append {
		mode = os.O_APPEND
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	return writeAndClose(file, []byte(content))
}
