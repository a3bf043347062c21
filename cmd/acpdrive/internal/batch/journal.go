package batch

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/acpdrive/acpdrive/cmd/acpdrive/internal/tasklist"
)

// maxLineBytes is above the longest result that can be written: 64 MiB of text,
// once whole and once as messages, each byte of which may need six in JSON.
const maxLineBytes = 832 << 20

// A success is what is kept of a task's last "ok".
type success struct {
	promptHash string // empty if the result has none
	refused    bool
}

// A journal is the results file, held by this batch alone.
type journal struct {
	file *os.File
	done map[string]*success // by the id of each task, as of opening; nil if it has no "ok"

	torn    int   // the number of a last line that was cut short, or 0
	size    int64 // without that line
	unended bool  // the last whole result lacks its newline

	mu  sync.Mutex
	err error // after a failed write, the file's end is unknown
}

// openJournal locks and reads the file, and changes nothing in it.
func openJournal(path string, tasks []tasklist.Task) (*journal, error) {
	// Replies quote the user's code, so the file is private, as a transcript is.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	j := &journal{file: file, done: make(map[string]*success, len(tasks))}
	for _, task := range tasks {
		j.done[task.ID] = nil
	}
	if err = lock(file); err == nil {
		err = j.read()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return j, nil
}

// lock waits a moment, because a process that a killed batch had just forked
// shares its lock until it runs its own program.
func lock(file *os.File) error {
	for range 25 {
		if locked, err := tryLock(file); locked || err != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
	return errors.New("another batch is writing to it")
}

func (j *journal) read() error {
	r := bufio.NewReaderSize(j.file, 64<<10)
	var doubt error // about a line that is torn if it proves to be the last
	var offset int64
	for number, results := 1, 0; ; number++ {
		raw, err := j.readLine(r, offset)
		if err != nil {
			return fmt.Errorf("line %d: %w; the file was left as it is", number, err)
		}
		offset += int64(len(raw))
		if len(raw) == 0 {
			return nil
		}
		if line := bytes.TrimSpace(bytes.TrimPrefix(raw, []byte("\ufeff"))); len(line) > 0 {
			if doubt != nil {
				return doubt
			}
			if err := j.note(line); err != nil {
				doubt = fmt.Errorf("line %d is not a batch result (%w); the file was left as it is", number, err)
				if j.torn = number; !isTorn(line, results > 0) {
					return doubt
				}
			}
			results++
		}
		if doubt == nil {
			j.size, j.unended = j.size+int64(len(raw)), raw[len(raw)-1] != '\n'
		}
	}
}

// readLine returns the line at offset, or nothing at the end of the file. It
// measures a long line before it makes room for it.
func (j *journal) readLine(r *bufio.Reader, offset int64) ([]byte, error) {
	line, err := r.ReadSlice('\n')
	length := len(line)
	for errors.Is(err, bufio.ErrBufferFull) {
		line, err = r.ReadSlice('\n')
		if length += len(line); length > maxLineBytes {
			return nil, fmt.Errorf("it is over %d MiB, the limit for a batch result", maxLineBytes>>20)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err == nil && length > len(line) {
		line = make([]byte, length)
		_, err = j.file.ReadAt(line, offset)
	}
	return line, err
}

// isTorn reports whether a line is the beginning of a result. In a file that
// has shown no whole result, only a line that begins as ours do is. A machine
// that loses power may leave zeros in place of the rest.
func isTorn(line []byte, afterResults bool) bool {
	const opening = `{"id":`
	if line = bytes.TrimRight(line, "\x00"); afterResults {
		return len(line) == 0 || line[0] == '{' && !json.Valid(line)
	}
	n := min(len(line), len(opening))
	var value json.RawMessage
	return n > 0 && string(line[:n]) == opening[:n] && !bytes.Contains(line, []byte(`"prompt":`)) &&
		errors.Is(json.NewDecoder(bytes.NewReader(line)).Decode(&value), io.ErrUnexpectedEOF)
}

// note takes in one result. Users prune and convert these files, so it asks for
// no more than it needs to tell one from a task or from somebody else's record.
func (j *journal) note(line []byte) error {
	// A result holds JSON of the agent's, which may break rules that ours keeps.
	o, err := tasklist.ParseObject(line, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	id, idErr := o.ID()
	status, statusErr := o.Text("status")
	switch {
	case idErr != nil || statusErr != nil:
		return cmp.Or(idErr, statusErr)
	case strings.TrimSpace(id) == "":
		return errors.New(`"id" is missing or empty`)
	case strings.TrimSpace(status) == "":
		return errors.New(`"status" is missing or empty`)
	}
	known := slices.Contains([]Status{StatusOK, StatusStopped, StatusTimeout, StatusCancelled, StatusError}, Status(status))
	if o["text"] == nil && (!known || o["prompt"] != nil) {
		return errors.New(`"text" is missing`)
	}
	if version, _ := strconv.Atoi(string(o["version"])); version > formatVersion {
		return fmt.Errorf("its version, %d, needs a later release", version)
	}
	if _, listed := j.done[id]; listed && Status(status) == StatusOK {
		hash, _ := o.Text("prompthash") // one of another type is as good as none
		var refused []json.RawMessage
		j.done[id] = &success{promptHash: hash, refused: json.Unmarshal(o["refused"], &refused) == nil && len(refused) > 0}
	}
	return nil
}

// repair makes the file end after a whole line.
func (j *journal) repair() error {
	if j.torn > 0 {
		if err := j.file.Truncate(j.size); err != nil {
			return err
		}
	}
	if j.unended {
		return j.write([]byte("\n"))
	}
	return nil
}

// append returns once the result is on disk. It is safe for concurrent use.
func (j *journal) append(r Result) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return err
	}
	if err := j.write(line.Bytes()); err != nil {
		return err
	}
	return j.file.Sync()
}

// write writes nothing after a failure, so that only a last line can be torn.
func (j *journal) write(data []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	// Windows cannot truncate a file that was opened for appending.
	if j.err == nil {
		_, j.err = j.file.Seek(0, io.SeekEnd)
	}
	if j.err == nil {
		_, j.err = j.file.Write(data)
	}
	return j.err
}
