//go:build unix

package cli_test

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"

	"github.com/creack/pty"
)

const screenWidth = 60

// ownSequence matches, after ESC, the only sequences that the command writes.
var ownSequence = regexp.MustCompile(`^\[((|1|2|31|32|33|36)m|\d+[AC]|J|\?2004[hl])$`)

// A screen is a terminal of endless height. Any control that the command
// itself does not use fails the test.
type screen struct {
	*client
	pty, tty *os.File
	changed  chan struct{}

	mu          sync.Mutex
	rows        [][]rune
	width       int
	row, column int
	sequences   int
}

// onScreen starts the command with a terminal for each stream, unless adjust,
// which may be nil, says otherwise.
func onScreen(c *client, adjust func()) *screen {
	c.t.Helper()
	s := &screen{client: c, changed: make(chan struct{}, 1), rows: [][]rune{nil}, width: screenWidth}
	var err error
	if s.pty, s.tty, err = pty.Open(); err == nil {
		err = pty.Setsize(s.pty, &pty.Winsize{Cols: screenWidth, Rows: 24})
	}
	if err != nil {
		c.t.Fatal(err)
	}
	c.Stdin, c.Stdout, c.Stderr = s.tty, s.tty, s.tty
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 2}
	if adjust != nil {
		adjust()
	}
	c.start()
	read := make(chan struct{})
	go func() {
		defer close(read)
		s.read()
	}()
	c.t.Cleanup(func() {
		_ = c.Process.Kill() // an error if it has been waited for
		s.tty.Close()
		<-read
		s.pty.Close()
	})
	return s
}

func (s *screen) read() {
	for in := bufio.NewReader(s.pty); ; {
		r, _, err := in.ReadRune()
		sequence := ""
		for r == '\x1b' && err == nil && (len(sequence) < 2 || sequence[len(sequence)-1] < '@') {
			var next rune
			next, _, err = in.ReadRune()
			sequence += string(next)
		}
		if err != nil {
			return
		}
		s.apply(r, sequence)
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
}

func (s *screen) apply(r rune, sequence string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r == '\r':
		s.column = 0
	case r == '\n':
		s.down()
	case ownSequence.MatchString(sequence):
		s.sequences++
		switch n, _ := strconv.Atoi(sequence[1 : len(sequence)-1]); sequence[len(sequence)-1] {
		case 'A':
			s.row = max(0, s.row-n)
		case 'C':
			s.column += n
		case 'J':
			s.rows = append(s.rows[:s.row], s.rows[s.row][:min(s.column, len(s.rows[s.row]))])
		}
	case unicode.IsControl(r) && r != '\t':
		s.t.Errorf("%q reached the terminal", string(r)+sequence)
	default:
		if s.column >= s.width {
			s.column = 0
			s.down()
		}
		for len(s.rows[s.row]) <= s.column {
			s.rows[s.row] = append(s.rows[s.row], ' ')
		}
		s.rows[s.row][s.column] = r
		s.column++
	}
}

// narrow wraps the rows to a smaller width, as most terminals do.
func (s *screen) narrow(width int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.column == 0 { // a drawing ends with a return and then a move
		s.mu.Unlock()
		<-s.changed
		s.mu.Lock()
	}
	var rows [][]rune
	cursorRow := s.row
	for i, row := range s.rows {
		parts := slices.Collect(slices.Chunk(row, width))
		if len(parts) == 0 {
			parts = [][]rune{nil}
		}
		if i == cursorRow {
			part := min(s.column/width, len(parts)-1)
			s.row, s.column = len(rows)+part, s.column-part*width
		}
		rows = append(rows, parts...)
	}
	s.rows, s.width = rows, width
	if err := pty.Setsize(s.pty, &pty.Winsize{Cols: uint16(width), Rows: 24}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *screen) down() {
	if s.row++; s.row == len(s.rows) {
		s.rows = append(s.rows, nil)
	}
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var b strings.Builder
	for _, row := range s.rows {
		fmt.Fprintln(&b, strings.TrimRight(string(row), " "))
	}
	return strings.TrimRight(b.String(), "\n")
}

// see waits until the screen matches a regular expression.
func (s *screen) see(pattern string) {
	s.t.Helper()
	re, limit := regexp.MustCompile(pattern), time.After(patience/2)
	for !re.MatchString(s.String()) {
		select {
		case <-s.changed:
		case <-limit:
			s.t.Fatalf("the screen never matched %q:\n%s", pattern, s)
		}
	}
}

func (s *screen) lacks(text string) {
	s.t.Helper()
	if strings.Contains(s.String(), text) {
		s.t.Errorf("the screen shows %q:\n%s", text, s)
	}
}

func (s *screen) press(keys string) {
	s.t.Helper()
	if _, err := s.pty.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
}
