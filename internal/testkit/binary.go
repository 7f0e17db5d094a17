package testkit

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

var binary struct {
	once      sync.Once
	dir, path string
	err       error
}

// Binary builds the tarry command once, and returns its path. Main removes it.
func Binary(t testing.TB) string {
	t.Helper()
	binary.once.Do(func() {
		if binary.dir, binary.err = os.MkdirTemp("", "tarry-binary-"); binary.err != nil { //nolint:usetesting // it outlives the test
			return
		}
		if binary.path = filepath.Join(binary.dir, "tarry"); runtime.GOOS == "windows" {
			binary.path += ".exe"
		}
		build := exec.Command("go", "build", "-o", binary.path, "github.com/tarry/tarry/cmd/tarry")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			binary.err = fmt.Errorf("%w\n%s", err, output)
		}
	})
	if binary.err != nil {
		t.Fatal(binary.err)
	}
	return binary.path
}

// CleanEnv is this process's environment without its TARRY_ settings.
func CleanEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TARRY_") })
}

// ProcessOptions are added to those of "tarry serve". A change holds from the next Start.
type ProcessOptions struct {
	Args, Env []string
	// Command comes before "serve" in place of Binary. It must become the server, as by exec.
	Command []string
}

// Process is the real binary, serving.
type Process struct {
	Caller
	ProcessOptions
	DataDir string

	cmd    *exec.Cmd
	exited chan struct{}
	log    lockedBuffer
}

// StartProcess runs a server on loopback, and kills it when the test ends.
func StartProcess(t testing.TB, options ProcessOptions) *Process {
	t.Helper()
	p := &Process{Caller: Caller{T: t, URL: "http://" + FreeAddress(t), Key: Key}, ProcessOptions: options, DataDir: t.TempDir()}
	t.Cleanup(func() {
		p.Kill()
		logOnFailure(t, p.Log())
	})
	p.Start()
	return p
}

// Start runs it again, on the same address and store, and waits until it is ready.
func (p *Process) Start() {
	p.T.Helper()
	command := p.Command
	if command == nil {
		command = []string{Binary(p.T)}
	}
	cmd := exec.Command(command[0], slices.Concat(command[1:], []string{"serve", "--listen", strings.TrimPrefix(p.URL, "http://"), "--data-dir", p.DataDir}, p.Args)...)
	cmd.Env, cmd.Stderr = slices.Concat(CleanEnv(), []string{"TARRY_API_KEY=" + Key}, p.Env), &p.log
	if err := cmd.Start(); err != nil {
		p.T.Fatal(err)
	}
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	Eventually(p.T, "the server is ready", func() bool {
		select {
		case <-exited:
			p.T.Fatal("the server did not start")
		default:
		}
		response, err := Client.Get(p.URL + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// Kill is kill -9.
func (p *Process) Kill() { p.Stop(os.Kill) }

// Stop sends a signal, and returns the exit code.
func (p *Process) Stop(signal os.Signal) int {
	if p.cmd == nil {
		return -1
	}
	p.Signal(signal)
	<-p.exited
	Client.CloseIdleConnections()
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends a signal, and does not wait.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// PID is the process that was last started.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns all that it has logged, across restarts.
func (p *Process) Log() string { return p.log.String() }

// ClientEnv is the environment in which the CLI and the examples find this server.
func (c *Caller) ClientEnv() []string {
	path := filepath.Dir(Binary(c.T)) + string(os.PathListSeparator) + os.Getenv("PATH")
	return append(CleanEnv(), "TARRY_URL="+c.URL, "TARRY_API_KEY="+c.Key, "PATH="+path)
}

func logOnFailure(t testing.TB, log string) {
	if t.Failed() {
		t.Log("the end of the server's log:\n" + log[max(0, len(log)-3000):])
	}
}
