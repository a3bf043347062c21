package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/acpdrive/acpdrive/stubagent/stubtest"
	"github.com/acpdrive/acpdrive/teardown"
)

// asWorker, as first argument, makes the test binary the example.
const asWorker = "-as-worker"

func TestMain(m *testing.M) {
	teardown.KeeperMain()
	if len(os.Args) > 1 && os.Args[1] == asWorker {
		go func() { // the test holds the other end, and may die
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(0)
		}()
		os.Args = append(os.Args[:1], os.Args[2:]...)
		main()
		return
	}
	m.Run()
}

// A cluster is a Temporal development server on loopback.
type cluster struct {
	client.Client
	address string
}

func startCluster(t *testing.T) cluster {
	path, err := exec.LookPath("temporal")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("the Temporal CLI is needed: %v", err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c := cluster{address: free.Addr().String()}
	must(t, free.Close())

	home, output := t.TempDir(), logFile(t, "server")
	server, err := teardown.Start(teardown.Command{
		Path: path,
		Args: []string{"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", strconv.Itoa(free.Addr().(*net.TCPAddr).Port),
			"--dynamic-config-value", "frontend.enableServerVersionCheck=false"},
		Dir: home, Env: []string{"HOME=" + home, "TMPDIR=" + home, "TEMPORAL_VERSION_CHECK_DISABLED=1"},
		Stdout: output, Stderr: output,
	}, &teardown.Options{Keeper: true, TermGrace: -1})
	must(t, err)
	t.Cleanup(func() {
		_, err := server.Stop(context.Background())
		must(t, err)
	})

	c.Client, err = client.NewLazyClient(client.Options{HostPort: c.address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	must(t, err)
	t.Cleanup(c.Close)
	until(t, "the server answers", func() bool {
		select {
		case <-server.Exited():
			t.Fatalf("the server %v", server.ExitStatus())
		default:
		}
		_, err := c.WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: client.DefaultNamespace})
		return err == nil
	})
	return c
}

// A machine has the folders that its workers share.
type machine struct{ workspaces, state string }

func newMachine(t *testing.T) machine {
	m := machine{workspaces: t.TempDir(), state: t.TempDir()}
	must(t, os.Mkdir(filepath.Join(m.workspaces, "repo"), 0o700))
	return m
}

// startWorker runs the example in a process of its own, on the test's queue.
func (c cluster) startWorker(t *testing.T, m machine, stub *stubtest.Stub) *os.Process {
	self, err := os.Executable()
	must(t, err)
	agent := stub.Command()
	cmd := exec.Command(self, append([]string{asWorker, "-address", c.address, "-queue", t.Name(), "-workspaces", m.workspaces, "--", agent.Path}, agent.Args...)...)
	cmd.Env, cmd.Stderr = append(agent.Env.Environ(), "ACPDRIVE_STATE_DIR="+m.state), logFile(t, "worker")
	cmd.Stdout = cmd.Stderr
	input, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		must(t, input.Close())
		_ = cmd.Wait() // it may have been killed
		if cmd.ProcessState.ExitCode() > 0 {
			t.Errorf("the worker: %v", cmd.ProcessState)
		}
		stub.AwaitExit()
	})
	return cmd.Process
}

// logFile returns a file that is shown if the test fails.
func logFile(t *testing.T, name string) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), name))
	must(t, err)
	t.Cleanup(func() {
		must(t, file.Close())
		if text, _ := os.ReadFile(file.Name()); t.Failed() {
			fmt.Fprintf(t.Output(), "%s:\n%s", name, text[max(0, len(text)-4000):])
		}
	})
	return file
}

// until polls, since the server announces neither its start nor a heartbeat.
func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for tick, limit := time.Tick(100*time.Millisecond), time.After(2*time.Minute); !holds(); {
		select {
		case <-tick:
		case <-limit:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
