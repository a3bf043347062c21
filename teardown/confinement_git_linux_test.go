package teardown

import (
	"strings"
	"testing"
)

const (
	git       = "git -c user.name=n -c user.email=n@example.com"
	commit    = "echo x >f && git add f && " + git + " commit -qm two"
	worktrees = "git init -q repo; cd repo; " + git + " commit -q --allow-empty -m one; mkdir -p .git/hooks; " +
		"git worktree add -q ../work; git worktree add -q ../sibling; cd ..; "
)

func TestConfinedCommitInALinkedWorktree(t *testing.T) {
	needProgram(t, "git")
	for name, test := range map[string]struct {
		setup, repository string
		reads             bool
	}{
		"plain":              {worktrees, "../repo/.git", false},
		"reads confined":     {worktrees + `printf '[core]\n' >.gitconfig`, "../repo/.git", true},
		"relative with CRLF": {worktrees + `printf 'gitdir: ../repo/.git/worktrees/work\r\n' >work/.git; echo ../../../../work/.git >repo/.git/worktrees/work/gitdir`, "../repo/.git", false},
		"bare, with no logs": {worktrees + "rm -r work; cp -a repo/.git bare; rm -r bare/worktrees; git -C bare config core.bare true; git -C bare branch -qD work sibling; git -C bare worktree add -q ../work; git -C bare worktree add -q ../x/sibling; rm -rf bare/logs", "../bare", false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := prepared(t, test.setup)
			t.Setenv("HOME", dir)
			c := Confinement{Writes: true, Reads: test.reads, Writable: []string{dir + "/work"}}
			if !canEnforce(t, c, Options{}) {
				return
			}
			want := map[string]bool{commit + " && git checkout -qb other && git log": true, "echo x >../sibling/f": false, "echo x >../repo/f": false}
			for _, closed := range []string{"hooks/pre-commit", "config", "HEAD", "worktrees/sibling/HEAD"} {
				want["echo x >>"+test.repository+"/"+closed] = false
			}
			equal(t, nil, attempts(t, native, c, Options{}, dir+"/work", want).Confined.Warnings)
		})
	}
}

func TestUnconfirmedGitFileGrantsNothing(t *testing.T) {
	needProgram(t, "git")
	for name, test := range map[string]struct{ forge, says string }{
		"a sibling's":         {"cp sibling/.git work/.git", "has that worktree at"},
		"a link to it":        {"ln -sf ../sibling/.git work/.git", "grants nothing"},
		"the repository":      {"echo gitdir: ../repo/.git >work/.git", "not a repository's folder"},
		"pruned":              {"rm repo/.git/worktrees/work/gitdir", "does not confirm"},
		"nothing":             {"echo gitdir: /no/such/folder >work/.git", "no such file"},
		"not a pointer":       {"echo text >work/.git", "names no folder"},
		"a FIFO":              {"rm work/.git; mkfifo work/.git", "not a regular file"},
		"confirmed by itself": {"rm -r work; mkdir repo/.git/worktrees/w; ln -s repo/.git/worktrees/w work; echo gitdir: . >work/.git; echo .git >work/gitdir", "not a repository's folder"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := prepared(t, worktrees+test.forge)
			cmd := sh("true")
			cmd.Confine = Confinement{Writes: true, Writable: []string{dir + "/work"}, BestEffort: true}
			s := startOn(t, withLandlock(t, 2), cmd, Options{})
			got := s.stop().Confined
			equal(t, 1, len(got.Writable))
			contains(t, strings.Join(got.Warnings, "\n"), test.says)
			contains(t, s.logged(), "grants nothing")
		})
	}
}

func TestRewrittenCommondirGrantsNoOtherRepository(t *testing.T) {
	needProgram(t, "git")
	dir := prepared(t, worktrees+"git init -q other; echo $PWD/other/.git >repo/.git/worktrees/work/commondir")
	if c := (Confinement{Writes: true, Writable: []string{dir + "/work"}}); canEnforce(t, c, Options{}) {
		attempts(t, native, c, Options{}, dir, map[string]bool{"echo x >other/.git/objects/f": false, "echo x >repo/.git/objects/f": true})
	}
}
