package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/contrib/mcp/internal/sandboxtest"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
	"github.com/acpdrive/acpdrive/teardown"
)

// The test binary also plays the service, its keepers and the stub agent.
func TestMain(m *testing.M) {
	teardown.KeeperMain()
	switch append(os.Args, "")[1] {
	case "service":
		os.Args = os.Args[1:]
		main()
	case "stubagent":
		os.Exit(stubagent.Main(os.Args[2:]))
	}
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A service is the example's process, with the folders repo and tasks under dir.
type service struct {
	t          *testing.T
	ctx        context.Context // only a failing test reaches its deadline
	dir        string
	args       []string
	url, token string
	cmd        *exec.Cmd
	log        *bufio.Scanner
}

func newService(t *testing.T, args ...string) *service {
	if support, _ := teardown.SupportedConfinement(nil); support.Missing != "" {
		sandboxtest.Lacks(t, support.Missing)
	} else if _, err := exec.LookPath("git"); err != nil {
		sandboxtest.Lacks(t, err.Error())
	}
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	s := &service{t: t, ctx: ctx, dir: t.TempDir(), args: args, token: "made-up-token"}
	check(t, os.Mkdir(s.path("repo"), 0o700))
	s.git("init", "-q")
	s.git("config", "user.name", "n")
	s.git("config", "user.email", "n@example.com")
	s.git("commit", "-q", "--allow-empty", "-m", "first")
	t.Cleanup(func() {
		if s.cmd != nil {
			s.kill()
		}
		// The keepers end the agents, and leave nothing to reap.
		if found, err := teardown.Reap(ctx, s.path("tasks/.state"), &teardown.ReapOptions{Wait: true}); err != nil || len(found) > 0 {
			t.Errorf("left behind: %+v, %v", found, err)
		}
	})
	s.start()
	return s
}

func (s *service) path(name string) string { return filepath.Join(s.dir, name) }

func (s *service) git(args ...string) string {
	s.t.Helper()
	out, err := exec.Command("git", append([]string{"-C", s.path("repo")}, args...)...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (s *service) command() *exec.Cmd {
	self, err := os.Executable()
	check(s.t, err)
	cmd := exec.CommandContext(s.ctx, self, append([]string{"service", "-listen", "127.0.0.1:0"}, s.args...)...)
	cmd.Dir, cmd.Env = s.path("repo"), append(os.Environ(), "SERVICE_TOKEN="+s.token, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

func (s *service) start() {
	s.t.Helper()
	s.cmd = s.command()
	output, err := s.cmd.StdoutPipe()
	check(s.t, err)
	s.cmd.Stderr, s.log = s.cmd.Stdout, bufio.NewScanner(output)
	check(s.t, s.cmd.Start())
	s.url = s.awaitLog("http://")
}

// awaitLog returns the next line of the service's output that holds the text.
func (s *service) awaitLog(text string) string {
	s.t.Helper()
	for s.log.Scan() {
		if s.t.Log(s.log.Text()); strings.Contains(s.log.Text(), text) {
			return s.log.Text()
		}
	}
	s.t.Fatalf("the service ended without saying %q", text)
	return ""
}

func (s *service) kill() {
	_ = s.cmd.Process.Kill()
	for s.log.Scan() {
		s.t.Log(s.log.Text())
	}
	if err := s.cmd.Wait(); s.cmd.ProcessState.Exited() {
		s.t.Errorf("the service ended by itself: %v", err)
	}
	s.cmd = nil
}

func (s *service) request(method, name, lastEvent string, form url.Values) *http.Response {
	s.t.Helper()
	r, err := http.NewRequestWithContext(s.ctx, method, s.url+"/tasks/"+name, strings.NewReader(form.Encode()))
	check(s.t, err)
	r.Close = true
	r.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Last-Event-Id": {lastEvent}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := http.DefaultClient.Do(r)
	check(s.t, err)
	return response
}

// call wants success if refusal is empty, and otherwise an error that holds it.
func (s *service) call(method, name string, form url.Values, refusal string) {
	s.t.Helper()
	response := s.request(method, name, "", form)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(s.t, err)
	if (response.StatusCode == http.StatusOK) != (refusal == "") || !strings.Contains(string(body), refusal) {
		s.t.Fatalf("%s %s %v: %s %s, want %q", method, name, form, response.Status, body, refusal)
	}
}

func text(message string) url.Values { return url.Values{"text": {message}} }

func answer(question driver.Entry, kind acp.PermissionOptionKind) url.Values {
	return url.Values{"cursor": {question.Cursor.String()}, "answer": {string(kind)}}
}

// A watcher follows a task as a browser would.
type watcher struct {
	*service
	name, lastEvent string
	events          *bufio.Reader
	lines           []string
	driver.Conversation
}

func (s *service) watch(name string) *watcher {
	w := &watcher{service: s, name: name}
	w.connect()
	return w
}

func (w *watcher) connect() {
	response := w.request(http.MethodGet, w.name, w.lastEvent, nil)
	w.t.Cleanup(func() { response.Body.Close() })
	w.events = bufio.NewReader(response.Body)
}

func (w *watcher) next() (e driver.Entry) {
	w.t.Helper()
	for {
		line, err := w.events.ReadString('\n')
		if err != nil {
			w.t.Fatalf("the events of %s ended with %q, %v, after:\n%s", w.name, line, err, strings.Join(w.lines[max(0, len(w.lines)-12):], ""))
		}
		if id, ok := strings.CutPrefix(line, "id: "); ok {
			w.lastEvent = strings.TrimSpace(id)
		} else if data, ok := strings.CutPrefix(line, "data: "); ok {
			check(w.t, json.Unmarshal([]byte(data), &e))
			w.lines = append(w.lines, data)
			w.Add(e)
			return e
		}
	}
}

// until returns the next entry of the kind, which must come before a turn's end.
func (w *watcher) until(kind driver.EntryKind) driver.Entry {
	w.t.Helper()
	for {
		if e := w.next(); e.Kind == kind {
			return e
		} else if e.Kind == driver.EntryTurnEnd {
			w.t.Fatalf("the turn of %s ended with no %s, after %q: %s", w.name, kind, w.reply(), e.Error)
		}
	}
}

// reply returns what the agent has said in its latest turn.
func (w *watcher) reply() (said string) {
	for _, e := range w.Entries {
		if e.Kind == driver.EntryTurnStart {
			said = ""
		} else if chunk, ok := e.Update.(*acp.AgentMessageChunk); ok {
			said += acp.TextOf(chunk.Content)
		}
	}
	return said
}

// finish allows all that a turn asks, and wants a reply that holds the text. It
// returns once the service has saved the turn's end.
func (w *watcher) finish(want string) {
	w.t.Helper()
	e := w.next()
	for ; e.Kind != driver.EntryTurnEnd; e = w.next() {
		if e.Kind == driver.EntryQuestion {
			w.call(http.MethodPost, w.name, answer(e, acp.AllowOnce), "")
		}
	}
	if !e.Result.Completed() || !strings.Contains(w.reply(), want) {
		w.t.Fatalf("the turn of %s ended %q, %q with %q, want %q", w.name, e.Result.StopReason, e.Error, w.reply(), want)
	}
	w.awaitLog("turn ended")
}

func (w *watcher) run(prompt, want string) {
	w.t.Helper()
	w.call(http.MethodPost, w.name, text(prompt), "")
	w.finish(want)
}
