package teardown

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

var execRounds = flag.Int("exec-rounds", 40, "trees for each case of TestDaemonInsideExecIsFound")

// A large environment makes each exec slow, and takes more than one read.
func TestDaemonInsideExecIsFound(t *testing.T) {
	env := []string{"PATH=" + os.Getenv("PATH")}
	for i := range 5000 {
		env = append(env, fmt.Sprintf("VARIABLE_%d=value", i))
	}
	// The leader exits when the daemon has left its session and has execs to go.
	cmd := sh(`exec 3>&1; : "$(setsid sh -c 'exec env env env env cat <&2 >&3' &)"`)
	cmd.Env = env
	missed := 0
	for range *execRounds {
		t.Run("", func(t *testing.T) {
			s := startOn(t, native, cmd, Options{})
			await(t, "Done", s.Done())
			if _, err := s.Stop(t.Context()); err != nil {
				t.Error(err)
			}
			// Only a live process holds the other end.
			lifeline := []unix.PollFd{{Fd: int32(s.lifeline.Fd())}}
			if _, _ = unix.Poll(lifeline, 0); lifeline[0].Revents == 0 {
				missed++
			}
		})
	}
	if missed > 0 {
		t.Errorf("%d of %d daemons were missed", missed, *execRounds)
	}
}
