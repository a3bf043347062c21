package teardown

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/acpdrive/acpdrive/teardown/internal/proc"
	"golang.org/x/sys/windows"
)

// unlisted is a job whose members can never be caught one by one.
type unlisted struct{ proc.Job }

func (j unlisted) Members(func(int) bool) ([]proc.Member, bool, error) {
	return j.Job.Members(func(int) bool { return true })
}

func TestJobIsTerminatedAfterItsLeaderHasExited(t *testing.T) {
	var p *Process
	r := newRig(t, role("polite parent"), func(cmd Command) error {
		l, err := cmd.prepare("0.a")
		if err == nil {
			opts := &Options{ExitGrace: time.Hour, TermGrace: -1}
			p, _, err = native.startChild(l, "0.a", cmd.Hangup, opts.withDefaults(), nil, func(g *proc.Guard) proc.Container {
				return unlisted{g.Container().(proc.Job)}
			})
		}
		return err
	})
	tree := r.hold(2)
	same(t, ExitStatus{Code: 3}, stopped(t, p).Exit)
	r.wantExited(tree, time.Minute)
}

func init() {
	helpers["console"] = func() {
		var pids [16]uint32
		list := windows.NewLazySystemDLL("kernel32.dll").NewProc("GetConsoleProcessList")
		n, _, _ := list.Call(uintptr(unsafe.Pointer(&pids[0])), uintptr(len(pids)))
		fmt.Println(slices.Contains(pids[:min(int(n), len(pids))], uint32(os.Getppid())))
	}
	// It has a console, and runs the helper above without and then with teardown.
	helpers["console host"] = func() {
		c := role("console")
		plain := exec.Command(c.Path)
		plain.Env, plain.Stdout, c.Stdout = c.Env, os.Stdout, os.Stdout
		_ = plain.Run()
		p, err := Start(c, nil)
		if err != nil {
			panic(err)
		}
		<-p.Done()
	}
}

// Ctrl+Break goes to every process on a console.
func TestLeaderIsNotOnTheHostsConsole(t *testing.T) {
	cmd := role("console host")
	cmd.SysProcAttr = func(attr *syscall.SysProcAttr) { attr.CreationFlags = windows.CREATE_NO_WINDOW }
	r, _ := startRig(t, cmd, nil)
	same(t, []string{"true", "false"}, []string{r.line(), r.line()})
}
