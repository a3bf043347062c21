// Example is an HTTP service that runs coding tasks, each confined to a git worktree
// of its own, and carries on with them after it is killed. See docs/sessions.md.
package main

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/acpdrive/acpdrive/acp"
	acpmcp "github.com/acpdrive/acpdrive/contrib/mcp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/teardown"
)

var (
	listen = flag.String("listen", "127.0.0.1:8080", "the address to serve")
	data   = flag.String("data", "../tasks", "the folder for worktrees and bookmarks")
	state  = flag.String("agent-state", "", "the folders that the agent writes for itself, listed as in PATH")
	token  = os.Getenv("SERVICE_TOKEN") // without one, an agent could approve its own questions
	ctx    = context.Background()       // however the service ends, keepers end its agents
	tasks  sync.Map                     // by name
	starts sync.Mutex
)

// A task's exported fields outlive the service.
type task struct {
	Bookmark   driver.Bookmark
	Unfinished string // the running turn's prompt and steers
	mu         sync.Mutex
	dir        string
	session    *driver.Session
	turn       *driver.Turn
}

func main() {
	teardown.KeeperMain()
	if flag.Parse(); flag.NArg() == 0 || token == "" {
		log.Fatal("usage, in a git repository: SERVICE_TOKEN=SECRET example [flags] AGENT [ARG...]")
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	// The agents of a killed run must be gone before others take their worktrees.
	found, err := teardown.Reap(ctx, filepath.Join(*data, ".state"), &teardown.ReapOptions{Wait: true})
	if err != nil || slices.ContainsFunc(found, func(f teardown.Finding) bool { return !f.Removed }) {
		log.Fatalf("earlier agents may still be at work: %+v, %v", found, err)
	}
	files, _ := os.ReadDir(*data) // the first run has none
	for _, file := range files {
		if _, err := os.Stat(filepath.Join(*data, file.Name()+".json")); err == nil {
			slog.Info("carrying on", "task", file.Name(), "error", open(file.Name()))
		}
	}
	http.HandleFunc("/tasks/{name}", func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "this needs the service's token", http.StatusUnauthorized)
		} else if err := serve(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	fmt.Printf("http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, nil))
}

func serve(w http.ResponseWriter, r *http.Request) error {
	found, _ := tasks.Load(r.PathValue("name"))
	cursor, err := driver.ParseCursor(cmp.Or(r.Header.Get("Last-Event-ID"), r.FormValue("cursor")))
	switch t, exists := found.(*task); {
	case err != nil:
		return err
	case r.Method == http.MethodPut:
		return open(r.PathValue("name"))
	case !exists:
		return errors.New("no such task is open: PUT it first")
	case r.Method == http.MethodGet:
		t.stream(r.Context(), w, cursor)
		return nil
	case r.PostFormValue("answer") != "":
		return t.session.Answer(r.Context(), cursor, driver.Decision{Kind: acp.PermissionOptionKind(r.PostFormValue("answer"))})
	case r.PostFormValue("text") != "":
		return t.send(r.PostFormValue("text"))
	}
	return errors.New("POST a form with text, or with cursor and answer")
}

// open gives a task its worktree and a running agent, unless it has them.
func open(name string) error {
	starts.Lock()
	defer starts.Unlock()
	if !regexp.MustCompile(`^[a-z0-9-]{1,64}$`).MatchString(name) {
		return errors.New("a task's name is 1 to 64 small letters, digits or dashes")
	} else if t, ok := tasks.Load(name); ok && t.(*task).session.Err() == nil {
		return nil
	} else if ok && t.(*task).session.Agent().Close() != nil {
		return errors.New("the task's last agent may still be at work")
	}
	t := &task{dir: filepath.Join(*data, name)}
	if _, err := os.Stat(t.dir); err != nil {
		if out, err := exec.Command("git", "worktree", "add", "-b", "task/"+name, "--", t.dir).CombinedOutput(); err != nil {
			return fmt.Errorf("git: %w: %s", err, out)
		}
	} else if saved, err := os.ReadFile(t.dir + ".json"); !errors.Is(err, os.ErrNotExist) {
		if err := cmp.Or(err, json.Unmarshal(saved, t)); err != nil {
			return fmt.Errorf("read %s.json: %w", t.dir, err)
		}
	}
	agent, err := driver.Start(ctx, driver.Command{
		Path: flag.Arg(0), Args: flag.Args()[1:], Dir: t.dir, Env: driver.Env{Unset: []string{"SERVICE_TOKEN"}},
		Confine: teardown.ConfineTo(append(filepath.SplitList(*state), t.dir)...),
	}, &driver.Options{Logger: slog.With("task", name), Teardown: teardown.Options{Keeper: true, StateDir: filepath.Join(*data, ".state")}})
	if err != nil {
		return err
	}
	t.session, err = acpmcp.Open(ctx, func(ctx context.Context, cfg driver.SessionConfig) (*driver.Session, error) {
		if t.Bookmark.SessionID != "" {
			if session, err := agent.RestoreSession(ctx, t.Bookmark, cfg); !errors.Is(err, driver.ErrSessionNotFound) {
				return session, err
			}
			slog.Warn("the agent has no history, so it starts afresh", "task", name)
		}
		return agent.NewSession(ctx, cfg)
	}, driver.SessionConfig{Dir: t.dir, WatchBytes: 8 << 20, Permission: driver.AskWatchers()}, worktrees)
	if err == nil && t.Unfinished != "" {
		err = t.send("You were interrupted. See what is done, and finish this:\n" + t.Unfinished)
	}
	if err != nil {
		return errors.Join(err, agent.Close())
	}
	tasks.Store(name, t)
	return nil
}

var worktrees = acpmcp.NewTool("worktrees", "List every task's worktree and branch.", func(ctx context.Context, _ struct{}) (string, error) {
	out, err := exec.CommandContext(ctx, "git", "worktree", "list").Output() // outside the agent's confinement
	return string(out), err
})

// send starts a turn, or steers the one that is running.
func (t *task) send(text string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if turn, err := t.session.Prompt(ctx, driver.Text(text)); err == nil {
		t.turn = turn
		go t.finish(turn)
		return t.save(text)
	} else if !errors.Is(err, driver.ErrBusy) {
		return err
	} else if err := t.turn.Steer(ctx, driver.Text(text)); err != nil {
		return err
	}
	return t.save(t.Unfinished + "\n" + text)
}

// finish leaves a turn that failed for the task's next agent.
func (t *task) finish(turn *driver.Turn) {
	_, err := turn.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil && t.turn == turn {
		err = t.save("")
	}
	slog.Info("turn ended", "dir", t.dir, "error", err)
}

func (t *task) save(unfinished string) error {
	t.Bookmark, t.Unfinished = t.session.Bookmark(), unfinished
	saved, _ := json.Marshal(t) // strings always can be
	if err := os.WriteFile(t.dir+".new", saved, 0o600); err != nil {
		return err
	}
	return os.Rename(t.dir+".new", t.dir+".json")
}

func (t *task) stream(ctx context.Context, w http.ResponseWriter, after driver.Cursor) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.(http.Flusher).Flush()
	for entry, err := range t.session.Watch(ctx, after) {
		if err == nil { // or the watcher has left
			line, _ := json.Marshal(entry)
			fmt.Fprintf(w, "id: %s\ndata: %s\n\n", entry.Cursor, line)
			w.(http.Flusher).Flush()
		}
	}
}
