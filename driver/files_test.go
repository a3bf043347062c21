//go:build unix

package driver_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/acpdrive/acpdrive/acp"
	"github.com/acpdrive/acpdrive/driver"
	"github.com/acpdrive/acpdrive/stubagent"
)

func hostedFiles(t testing.TB, files driver.Files) *hostedRig {
	t.Helper()
	return hostedStart(t, hostedSetup{opts: driver.Options{Files: &files}})
}

func (r *hostedRig) read(name string) (string, error) { return r.window(name, nil, nil) }

func (r *hostedRig) window(name string, line, limit *int64) (string, error) {
	var answer acp.ReadTextFileResponse
	err := r.ask(acp.MethodFSReadTextFile, &acp.ReadTextFileRequest{SessionID: r.session.ID(), Path: r.path(name), Line: line, Limit: limit}, &answer)
	return answer.Content, err
}

func (r *hostedRig) write(name, text string) error {
	return r.ask(acp.MethodFSWriteTextFile, &acp.WriteTextFileRequest{SessionID: r.session.ID(), Path: r.path(name), Content: text}, nil)
}

func (r *hostedRig) put(name, text string) {
	r.t.Helper()
	hostedMust(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o755), os.WriteFile(r.path(name), []byte(text), 0o644))
}

func (r *hostedRig) onDisk(name string) string {
	r.t.Helper()
	data, err := os.ReadFile(r.path(name))
	hostedMust(r.t, err)
	return string(data)
}

func (r *hostedRig) roundTrip(name, text string) {
	r.t.Helper()
	err := r.write(name, text)
	got, errRead := r.read(name)
	hostedMust(r.t, err, errRead)
	hostedEqual(r.t, name, []string{got, r.onDisk(name)}, []string{text, text})
}

func TestReadGivesAWindowOfLines(t *testing.T) {
	r := hostedFiles(t, driver.Files{})
	r.put("f", "a\r\nb\n\nc")
	n := func(n int64) *int64 { return &n }
	for i, c := range []struct {
		line, limit *int64
		want        string
	}{
		{nil, nil, "a\r\nb\n\nc"}, {n(1), n(1), "a\r\n"}, {n(0), n(1), "a\r\n"}, {nil, n(2), "a\r\nb\n"},
		{n(3), n(1), "\n"}, {n(4), n(9), "c"}, {n(5), nil, ""}, {n(1 << 40), n(1 << 40), ""}, {nil, n(0), ""},
	} {
		got, err := r.window("f", c.line, c.limit)
		hostedMust(t, err)
		hostedEqual(t, fmt.Sprint("window ", i), got, c.want)
	}
	_, err := r.window("f", n(-1), nil)
	hostedRefused(t, err, acp.CodeInvalidParams, "negative")
	_, err = r.window("f", nil, n(-1))
	hostedRefused(t, err, acp.CodeInvalidParams, "negative")
}

func TestAWindowOfAHugeFileTakesLittleMemory(t *testing.T) {
	r := hostedFiles(t, driver.Files{MaxBytes: 1 << 10})
	file, err := os.Create(r.path("huge"))
	hostedMust(t, err)
	_, err = file.WriteAt([]byte("\nsecond\nthird\n"), 128<<20) // after one enormous line
	hostedMust(t, err, file.Close())
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := r.window("huge", new(int64(2)), new(int64(1)))
	hostedMust(t, err)
	hostedEqual(t, "line 2", got, "second\n")
	_, err = r.read("huge")
	hostedRefused(t, err, acp.CodeInvalidParams, "the limit is 1024 bytes")
	_, err = r.window("huge", nil, new(int64(1)))
	hostedRefused(t, err, acp.CodeInvalidParams, "the limit is 1024 bytes")
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 8<<20 {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
	hostedRefused(t, r.write("f", strings.Repeat("x", 1<<10+1)), acp.CodeInvalidParams, "the limit is 1024 bytes")
	r.roundTrip("f", strings.Repeat("x", 1<<10))
}

func TestTextPassesUnchangedOrIsRefused(t *testing.T) {
	r := hostedStart(t, hostedSetup{
		opts: driver.Options{Files: &driver.Files{}},
		scenario: stubagent.Scenario{Turn: stubagent.Steps{stubagent.Raw(
			`{"jsonrpc":"2.0","id":"raw","method":"fs/write_text_file","params":{"sessionId":"${session}","path":"${cwd}/f","content":"caf` + "\xe9" + `"}}` + "\n",
		)}},
	})
	for _, text := range []string{"", "\uFEFFa\r\nb\r", "\x00\x1b[0m\u2028\uFFFD<&>", "é😀\n\n"} {
		r.roundTrip("f", text)
	}
	for _, text := range []string{"caf\xe9\n", "\xff\xfea\x00\n\x00", "cut \xf0\x9f"} {
		r.put("f", text)
		_, err := r.read("f")
		hostedRefused(t, err, acp.CodeInvalidParams, "not UTF-8")
	}
	r.put("f", "kept")
	_, err := r.session.Run(t.Context(), driver.Text("go"))
	hostedMust(t, err)
	for {
		if answer := r.stub.Await(""); string(answer.ID) == `"raw"` {
			if answer.Error == nil || !strings.Contains(answer.Error.Message, "not UTF-8") {
				t.Errorf("a write of Latin-1 was answered %s", answer.Frame)
			}
			break
		}
	}
	err = r.ask(acp.MethodFSWriteTextFile, map[string]any{"sessionId": r.session.ID(), "path": r.path("f")}, nil)
	hostedRefused(t, err, acp.CodeInvalidParams, "content")
	hostedEqual(t, "the file", r.onDisk("f"), "kept")
}

func TestAMissingFileIsNotFoundExceptForGemini(t *testing.T) {
	r := hostedFiles(t, driver.Files{})
	for _, name := range []string{"absent", "absent/too"} {
		_, err := r.read(name)
		hostedRefused(t, err, acp.CodeResourceNotFound, "Resource not found: "+r.path(name))
	}
	r = hostedStart(t, hostedSetup{
		opts: driver.Options{Files: &driver.Files{}},
		scenario: stubagent.Scenario{On: map[string]stubagent.Steps{
			acp.MethodInitialize: {stubagent.Reply(`{"protocolVersion":1,"agentInfo":{"name":"gemini-cli","version":"0"}}`)},
		}},
	})
	text, err := r.read("absent")
	hostedMust(t, err)
	hostedEqual(t, "text", text, "")
	_, err = r.read("../absent")
	hostedRefused(t, err, acp.CodeInvalidParams, "outside")
}

func TestWriteMakesParentsAndKeepsModes(t *testing.T) {
	r := hostedFiles(t, driver.Files{})
	r.roundTrip("x/y/z", "new")
	r.roundTrip(strings.Repeat("n", 255), "the longest name")
	owner := os.Getuid()
	if owner == 0 {
		owner = 1234
		if os.Chown(r.path("x/y/z"), owner, -1) != nil { // a user namespace may map no other
			owner = 0
		}
	}
	for _, mode := range []os.FileMode{0o600, 0o755, 0o666} {
		hostedMust(t, os.Chmod(r.path("x/y/z"), mode))
		r.roundTrip("x/y/z", mode.String())
		info, err := os.Stat(r.path("x/y/z"))
		hostedMust(t, err)
		hostedEqual(t, "mode", info.Mode(), mode)
		hostedEqual(t, "owner", int(info.Sys().(*syscall.Stat_t).Uid), owner)
	}
	if os.Getuid() != 0 {
		hostedMust(t, os.Chmod(r.path("x/y/z"), 0o444))
		hostedRefused(t, r.write("x/y/z", "x"), acp.CodeInternal, "permission denied")
	}
	hostedRefused(t, r.write("x/y/z/below", "x"), acp.CodeInternal, "not a directory")
	left, err := os.ReadDir(r.path("x/y"))
	hostedMust(t, err)
	hostedEqual(t, "files in the directory", len(left), 1)
}

func TestAFileIsNeverSeenHalfWritten(t *testing.T) {
	r := hostedFiles(t, driver.Files{})
	a, b := strings.Repeat("a", 32<<10), strings.Repeat("b", 32<<10)
	r.put("f", a)
	reader, err := os.Open(r.path("f"))
	hostedMust(t, err)
	defer reader.Close()
	r.roundTrip("f", b)
	first := []byte{0}
	_, err = reader.Read(first)
	hostedMust(t, err)
	hostedEqual(t, "what an earlier reader sees", string(first), "a")

	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			err := r.write("f", []string{a, b}[i%2])
			if got, errRead := r.read("f"); err != nil || errRead != nil || got != a && got != b {
				t.Errorf("read %d mixed bytes; errors %v, %v", len(got), err, errRead)
			}
		})
	}
	writers.Wait()
}

func TestOnlyRegularFilesAreServed(t *testing.T) {
	r := hostedFiles(t, driver.Files{})
	r.put("dir/f", "x")
	hostedMust(t, syscall.Mkfifo(r.path("fifo"), 0o644))
	for _, name := range []string{"fifo", "dir", ".", "dir/f/", "new/"} {
		_, err := r.read(name)
		hostedRefused(t, err, acp.CodeInvalidParams, "not a regular file")
		hostedRefused(t, r.write(name, "x"), acp.CodeInvalidParams, "not a regular file")
	}
	_, err := r.read("fifo/f")
	hostedRefused(t, err, acp.CodeInternal, "not a directory")
	hostedRefused(t, r.write("fifo/f", "x"), acp.CodeInternal, "not a directory")
}

func TestNoPathLeadsOutOfTheWorkspace(t *testing.T) {
	top := t.TempDir()
	hostedMust(t, os.Mkdir(top+"/work", 0o755))
	r := hostedStart(t, hostedSetup{opts: driver.Options{Files: &driver.Files{}}, config: driver.SessionConfig{Dir: top + "/work"}})
	r.put(top+"/work2/f", "theirs")
	hostedMust(t,
		os.Symlink(top+"/work2/f", r.path("absolute")), os.Symlink("../work2/f", r.path("relative")), os.Symlink("relative", r.path("chain")),
		os.Symlink(top+"/work2", r.path("dir")), os.Symlink(top+"/new", r.path("dangling")), os.Symlink("loop", r.path("loop")))
	for _, name := range []string{
		"../work2/f", top + "/work2/f", "absolute", "relative", "chain", "dir/f", "dir/new/f", "dangling", "dir/../new", "absent/../dir/f", top + "/new",
	} {
		_, err := r.read(name)
		hostedRefused(t, err, acp.CodeInvalidParams, "outside the session's directories")
		hostedRefused(t, r.write(name, "ours"), acp.CodeInvalidParams, "outside the session's directories")
	}
	hostedRefused(t, r.write("loop", "x"), acp.CodeInvalidParams, "too many levels")
	hostedRefused(t, r.write(strings.Repeat("a/", 1<<12)+"f", "x"), acp.CodeInvalidParams, "too long")
	for _, path := range []string{"f", ""} {
		hostedRefused(t, r.ask(acp.MethodFSReadTextFile, &acp.ReadTextFileRequest{SessionID: r.session.ID(), Path: path}, nil), acp.CodeInvalidParams, "not absolute")
	}
	hostedMust(t, os.Link(top+"/work2/f", r.path("hard")))
	r.roundTrip("hard", "ours")
	hostedEqual(t, "the file outside", r.onDisk(top+"/work2/f"), "theirs")
	hostedAbsent(t, top+"/new")
	hostedAbsent(t, top+"/work2/new")
}

func TestALinkSwappedInDuringTheCheckLeadsNowhere(t *testing.T) {
	outside := t.TempDir()
	for name, c := range map[string]struct{ path, link, target string }{
		"the file":          {"notes", "notes", "private/f"},
		"the file, to none": {"notes", "notes", "private/new"},
		"the file, out":     {"notes", "notes", outside + "/f"},
		"its parent":        {"a/f", "a", "private"},
		"a parent, to none": {"a/f", "a", "private/new"},
		"a parent, out":     {"a/f", "a", outside},
		"further up":        {"a/private/f", "a", "."},
		"above a new one":   {"a/new/f", "a", "private"},
	} {
		t.Run(name, func(t *testing.T) {
			r := hostedFiles(t, driver.Files{Check: func(_ context.Context, r driver.FileRequest) error {
				return os.Symlink(c.target, r.Session.Dir()+"/"+c.link)
			}})
			r.put("private/f", "theirs")
			r.put(outside+"/f", "theirs")
			_, err := r.read(c.path)
			hostedRefused(t, err, acp.CodeInvalidParams, "path changed")
			hostedMust(t, os.Remove(r.path(c.link)))
			hostedRefused(t, r.write(c.path, "ours"), acp.CodeInvalidParams, "path changed")
			hostedEqual(t, "the other files", r.onDisk("private/f")+r.onDisk(outside+"/f"), "theirstheirs")
			hostedAbsent(t, r.path("private/new"))
		})
	}
}

func TestALinkTooDeepToSeeIsNotFollowed(t *testing.T) {
	r := hostedFiles(t, driver.Files{Check: func(context.Context, driver.FileRequest) error { return nil }})
	r.put(".env", "kept")
	path := deepLink(t, r.session.Dir(), strings.Repeat("../", 18)+".env")
	hostedEqual(t, "what the kernel finds", r.onDisk(path), "kept")
	_, err := r.read(path)
	hostedRefused(t, err, acp.CodeInvalidParams, "too long")
	hostedRefused(t, r.write(path, "lost"), acp.CodeInvalidParams, "too long")
}

func TestAWorkspaceMayBeMadeAnewButNotRedirected(t *testing.T) {
	top, outside := t.TempDir(), t.TempDir()
	work := top + "/work"
	hostedMust(t, os.Mkdir(work, 0o755))
	r := hostedStart(t, hostedSetup{opts: driver.Options{Files: &driver.Files{}}, config: driver.SessionConfig{Dir: work}})
	hostedMust(t, os.Rename(work, top+"/old"), os.Mkdir(work, 0o755))
	r.roundTrip("f", "ours")
	hostedMust(t, os.RemoveAll(work), os.Symlink(outside, work))
	hostedRefused(t, r.write("f", "ours"), acp.CodeInvalidParams, "outside")
	hostedAbsent(t, outside+"/f")
	r.put(outside+"/f", "theirs")
	_, err := r.read("f")
	hostedRefused(t, err, acp.CodeInvalidParams, "outside")
	hostedMust(t, os.Remove(work), syscall.Mkfifo(work, 0o644))
	hostedRefused(t, r.write("f", "ours"), acp.CodeInternal, "not a directory")
}

func TestLinksThatStayInsideWorkAndSurviveAWrite(t *testing.T) {
	top, extra := t.TempDir(), t.TempDir()
	hostedMust(t, os.MkdirAll(top+"/real/sub/deep", 0o755), os.Symlink("real", top+"/link"))
	for _, dir := range []string{top + "/link", top + "/real"} {
		r := hostedStart(t, hostedSetup{opts: driver.Options{Files: &driver.Files{}}, config: driver.SessionConfig{Dir: dir, AdditionalDirs: []string{extra}}})
		for _, name := range []string{top + "/link/f", top + "/real/f", "sub/../f", "../real/f", extra + "/f"} {
			r.roundTrip(name, name)
		}
		for _, target := range []string{"f", top + "/link/f", top + "/real/f", extra + "/f", "sub/new"} {
			hostedMust(t, os.Symlink(target, r.path("alias")))
			r.roundTrip("alias", "through "+target)
			hostedEqual(t, "the link's target", r.onDisk(target), "through "+target)
			_, err := os.Readlink(r.path("alias"))
			hostedMust(t, err, os.Remove(r.path("alias")))
		}
		hostedMust(t, os.Symlink("sub/deep", r.path("alias")))
		r.roundTrip("alias/../beside", "as the kernel reads it")
		hostedMust(t, os.Remove(r.path("alias")), os.Remove(r.path("sub/new")))
	}
}

func TestCheckSeesTheRealFileAndMayRefuse(t *testing.T) {
	seen := make(chan string, 8)
	r := hostedFiles(t, driver.Files{Check: func(_ context.Context, r driver.FileRequest) error {
		seen <- fmt.Sprintln(strings.TrimPrefix(r.Path, r.Session.Dir()), r.Write, r.Content)
		switch filepath.Base(r.Path) {
		case ".env":
			return errors.New("that is private")
		case "hidden":
			return acp.ErrResourceNotFound
		}
		return nil
	}})
	r.put(".env", "kept")
	hostedMust(t, os.Symlink(".env", r.path("innocent")))
	_, err := r.read("innocent")
	hostedRefused(t, err, acp.CodeInternal, "that is private")
	hostedRefused(t, r.write("x/../.env", "lost"), acp.CodeInternal, "that is private")
	hostedRefused(t, r.write("new/hidden", "x"), acp.CodeResourceNotFound, "")
	hostedRefused(t, r.write("../out", "x"), acp.CodeInvalidParams, "outside")
	hostedMust(t, r.write("f", "fine"))
	hostedEqual(t, "checked", []string{<-seen, <-seen, <-seen, <-seen}, []string{"/.env false \n", "/.env true lost\n", "/new/hidden true x\n", "/f true fine\n"})
	hostedEqual(t, ".env", r.onDisk(".env"), "kept")
	hostedAbsent(t, r.path("new"))
}

func TestAFloodOfReadsThatNobodyTakesHoldsLittleMemory(t *testing.T) {
	const reads, size = 200, 1 << 20
	var checked sync.WaitGroup
	checked.Add(reads)
	r := hostedStart(t, hostedSetup{
		opts: driver.Options{Files: &driver.Files{Check: func(context.Context, driver.FileRequest) error {
			checked.Done()
			return nil
		}}},
		scenario: stubagent.Scenario{Turn: stubagent.Steps{
			stubagent.StopReading{},
			stubagent.Repeat{Times: reads, Steps: stubagent.Steps{stubagent.Call{Method: acp.MethodFSReadTextFile, Params: `{"path":"${cwd}/f"}`, NoWait: true}}},
			stubagent.Hang{},
		}},
	})
	r.put("f", strings.Repeat("x", size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := r.session.Prompt(t.Context(), driver.Text("go"))
	hostedMust(t, err)
	checked.Wait()
	for range reads { // let every read that can go on do so
		runtime.Gosched()
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > reads*size/4 {
		t.Errorf("allocated %d MiB for %d reads of 1 MiB", (after.TotalAlloc-before.TotalAlloc)>>20, reads)
	}
}

func TestAnIdleSessionHoldsNoDescriptor(t *testing.T) {
	r := hostedStart(t, hostedSetup{opts: driver.Options{Files: &driver.Files{}, Terminals: &driver.Terminals{}}})
	count := func() int {
		open, err := os.ReadDir("/dev/fd")
		hostedMust(t, err)
		return len(open)
	}
	before := count()
	var err error
	r.session, err = r.agent.NewSession(t.Context(), driver.SessionConfig{Dir: t.TempDir()})
	hostedMust(t, err)
	r.roundTrip("a/f", "x")
	hostedRefused(t, r.write("a", "x"), acp.CodeInvalidParams, "regular")
	r.run(acp.CreateTerminalRequest{Command: "true"})
	_, err = r.create(acp.CreateTerminalRequest{Command: "./absent", Args: []string{"x"}})
	hostedRefused(t, err, acp.CodeInternal, "absent")
	// A sample of the tree, or a terminal that is closing, holds one for a moment.
	// A collection would close one that has leaked.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for limit := time.Now().Add(3 * time.Second); count() > before; runtime.Gosched() {
		if time.Now().After(limit) {
			t.Fatalf("descriptors went from %d to %d", before, count())
		}
	}
}
