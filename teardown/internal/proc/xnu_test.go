//go:build linux || darwin

package proc

import (
	"encoding/binary"
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func procArgs2(argc int, rest string) []byte {
	return append(binary.NativeEndian.AppendUint32(nil, uint32(argc)), "/bin/program\x00\x00\x00\x00"+rest...)
}

func TestMacArgumentIsNeverTakenForAMarker(t *testing.T) {
	const arg, env = MarkerEnv + "=a.1\x00", "A=b\x00" + MarkerEnv + "=b.2,c.3\x00"
	for _, test := range []struct {
		args []byte
		want []Marker
	}{
		{procArgs2(3, "grep\x00\x00"+arg+env), []Marker{"b.2", "c.3"}},
		{procArgs2(2, "retitled\x00\x00\x00\x00"+env), []Marker{"b.2", "c.3"}},
		{procArgs2(2, "\x00"+arg), nil},
		{procArgs2(2, "protected\x00"+arg), nil},
		{procArgs2(1<<30, "cut"), nil},
		{nil, nil},
	} {
		if diff := cmp.Diff(test.want, ParseMarkers(xnuEnviron(test.args))); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

// oneProcess answers every sysctl alike, and says that kill(2) finds the process.
type oneProcess struct {
	XNUCalls
	proc XNUProc
	err  error
}

func (c oneProcess) Proc(int) (XNUProc, error)    { return c.proc, c.err }
func (oneProcess) Kill(int, syscall.Signal) error { return nil }

func TestMacChildIsLostOnlyWhenItsPIDIs(t *testing.T) {
	for name, test := range map[string]struct {
		calls oneProcess
		want  error
	}{
		"sysctl fails":     {oneProcess{err: syscall.ESRCH}, nil},
		"PID was recycled": {oneProcess{proc: XNUProc{PID: 2, Start: 8}}, syscall.ECHILD},
	} {
		c := &xnuChild{kernel: XNU{test.calls}, id: Identity{PID: 2, Start: 7}}
		if _, exited, err := c.Peek(); exited || !errors.Is(err, test.want) {
			t.Errorf("%s: Peek = %v, %v; want false, %v", name, exited, err, test.want)
		}
	}
}

// execing has no arguments to show until it has been asked three times.
type execing struct {
	oneProcess
	asked int
}

func (c *execing) ProcArgs(int) ([]byte, error) {
	if c.asked++; c.asked < 3 {
		return nil, syscall.EINVAL
	}
	return procArgs2(1, "daemon\x00"+MarkerEnv+"=a.1\x00"), nil
}

func TestMacProcessInsideExecIsAskedAgain(t *testing.T) {
	if got, err := (XNU{&execing{}}).Markers(2); err != nil || !slices.Equal(got, []Marker{"a.1"}) {
		t.Errorf("Markers = %v, %v", got, err)
	}
}
