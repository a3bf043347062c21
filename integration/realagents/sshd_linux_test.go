package realagents

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/acpdrive/acpdrive/integration/realagents/internal/sandbox"
	"github.com/acpdrive/acpdrive/internal/testing/schematest"
)

const (
	// sshdAddress can be fixed because each sandbox has its own loopback.
	sshdAddress = "127.0.0.1:18022"
	// farUser is the test's own user, under another number. A server that is
	// root would need a system account and a folder in /run.
	farUser, farID = "far", 1000
)

// A farSide is an OpenSSH server on the sandbox's loopback. Its one user has a
// scratch home, with the agents set up for the mock model.
type farSide struct {
	home string
	keys string
	pid  int // of the listening server
	link *relay
}

func needSSH(t *testing.T) {
	t.Helper()
	needSandbox(t)
	for _, program := range []string{"sshd", "ssh", "ssh-keygen"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skipf("%v; .ci/sshd unpacks a server", err)
		}
	}
}

// startFarSide puts bin on the user's PATH, and adds settings to sshd_config.
func startFarSide(t *testing.T, bin string, settings ...string) *farSide {
	t.Helper()
	far := &farSide{home: t.TempDir(), keys: t.TempDir()}
	write := func(path, text string) {
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(text), 0o600))
	}
	for _, name := range []string{"host", "user"} {
		check(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", filepath.Join(far.keys, name)).Run())
	}
	hostKey, err := os.ReadFile(far.keys + "/host.pub")
	check(t, err)
	write(far.keys+"/known_hosts", "far "+string(hostKey))

	env, err := sandbox.Furnish(far.home, sandbox.Quiet, sandbox.Mocked, sandbox.Setup{Env: []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"),
		schematest.EnvNodeModules + "=" + os.Getenv(schematest.EnvNodeModules),
	}})
	check(t, err)
	write(far.home+"/.ssh/environment", strings.Join(env, "\n")+"\n")

	// The sandbox's mounts are its own, so nothing outside it sees this file.
	write(far.keys+"/passwd", fmt.Sprintf("root:x:0:0::%s:/bin/sh\n%s:x:%d:%[3]d::%s:/bin/sh\n", os.Getenv("HOME"), farUser, farID, far.home))
	check(t, unix.Mount(far.keys+"/passwd", "/etc/passwd", "", unix.MS_BIND, ""))
	t.Cleanup(func() { check(t, unix.Unmount("/etc/passwd", unix.MNT_DETACH)) })

	write(far.keys+"/sshd_config", strings.Join(append(settings,
		"ListenAddress "+sshdAddress,
		"HostKey "+far.keys+"/host",
		"AuthorizedKeysFile "+far.keys+"/user.pub",
		"AuthenticationMethods publickey",
		"AllowUsers "+farUser,
		"DisableForwarding yes",
		"PermitUserEnvironment yes",
		"StrictModes no", // the keys are under /tmp
		"PidFile none",
	), "\n")+"\n")
	far.pid = startSSHD(t, far.keys+"/sshd_config")
	far.link = startRelay(t, sshdAddress)
	return far
}

// startSSHD returns once the server listens.
func startSSHD(t *testing.T, config string) (pid int) {
	t.Helper()
	path, err := exec.LookPath("sshd") // it insists on an absolute path
	check(t, err)
	server := exec.CommandContext(bounded(t), path, "-D", "-e", "-f", config)
	server.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: farID, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: farID, HostID: os.Getegid(), Size: 1}},
	}
	stderr, err := server.StderrPipe()
	check(t, err)
	check(t, server.Start())
	log := bufio.NewReader(stderr)
	var said string
	t.Cleanup(func() {
		killOthers(t)
		rest, _ := io.ReadAll(log)
		_ = server.Wait()
		if t.Failed() {
			t.Logf("sshd said:\n%s%s", said, rest)
		}
	})
	for !strings.Contains(said, "Server listening") {
		line, err := log.ReadString('\n')
		said += line
		check(t, err)
	}
	return server.Process.Pid
}

// ssh returns the command that runs a line over there. It reads no key or
// setting of the machine's.
func (far *farSide) ssh(line string, options ...string) []string {
	host, port, _ := net.SplitHostPort(far.link.listener.Addr().String())
	argv := []string{"ssh", "-F", "none", "-i", far.keys + "/user", "-p", port}
	for _, option := range append(options,
		"BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none", "StrictHostKeyChecking=yes",
		"HostKeyAlias=far", "UserKnownHostsFile="+far.keys+"/known_hosts", "GlobalKnownHostsFile=none",
	) {
		argv = append(argv, "-o", option)
	}
	return append(argv, farUser+"@"+host, line)
}

// running lists the sandbox's processes, but for the listening server.
func (far *farSide) running(t *testing.T) []sandbox.Process {
	t.Helper()
	return slices.DeleteFunc(others(t), func(p sandbox.Process) bool { return p.PID == far.pid })
}

// A relay carries one TCP connection, and can fail as a network does.
type relay struct {
	listener net.Listener
	silent   atomic.Bool // bytes are lost, and neither end hears that the other has closed
	broken   chan struct{}
	reset    func() // both ends get an error
}

func startRelay(t *testing.T, to string) *relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	r := &relay{listener: listener, broken: make(chan struct{})}
	r.reset = sync.OnceFunc(func() { close(r.broken) })
	var running sync.WaitGroup
	running.Go(func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer abort(near)
		far, err := net.Dial("tcp", to)
		if err != nil {
			t.Error(err)
			return
		}
		defer abort(far)
		running.Go(func() { r.carry(far, near) })
		running.Go(func() { r.carry(near, far) })
		<-r.broken
	})
	t.Cleanup(func() {
		_ = listener.Close()
		r.reset()
		running.Wait()
	})
	return r
}

func (r *relay) carry(to, from net.Conn) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if !r.silent.Load() {
			_, _ = to.Write(buf[:n])
		}
		if err != nil {
			break
		}
	}
	if !r.silent.Load() {
		_ = to.(*net.TCPConn).CloseWrite()
	}
}

// abort closes with a reset.
func abort(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.Close()
}
