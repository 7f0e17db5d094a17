package cli

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

// actAsTarry makes the test binary the real command, for tests that need real signals.
const actAsTarry = "ACT_AS_TARRY"

func TestMain(m *testing.M) {
	if os.Getenv(actAsTarry) != "" {
		os.Exit(Main())
	}
	os.Exit(m.Run())
}

func spawn(t *testing.T, args ...string) (*exec.Cmd, *output) {
	t.Helper()
	child, stderr := exec.CommandContext(t.Context(), must(os.Executable()), args...), &output{}
	child.Env, child.Stderr = append(os.Environ(), actAsTarry+"=1"), stderr
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	return child, stderr
}

func TestRealSignalsCancel(t *testing.T) {
	b := newBench(t)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		child, stderr := spawn(t, "wait")
		awaitMatch(t, stderr, waitIDPattern)
		_ = child.Process.Signal(signal)
		_ = child.Wait()
		equal(t, "exit code", child.ProcessState.ExitCode(), 4)
		equal(t, "status", b.waits()[0].Status, tarry.StatusCancelled)
	}
}

func TestSecondSignalGivesUpTheCancel(t *testing.T) {
	b := newBench(t)
	child, stderr := spawn(t, "wait")
	awaitMatch(t, stderr, waitIDPattern)
	b.Stop()
	go func() {
		for child.Process.Signal(os.Interrupt) == nil {
			time.Sleep(echoWindow / 5)
		}
	}()
	_ = child.Wait()
	equal(t, "exit code", child.ProcessState.ExitCode(), 1)
	contains(t, stderr.String(), "Cancelling wait_", "stopped by a second signal")
}

func TestHelpShowsNoSecrets(t *testing.T) {
	for _, name := range []string{"TARRY_API_KEY", "TARRY_POSTGRES", "TARRY_SMTP", "TARRY_URL"} {
		t.Setenv(name, "hunter2")
	}
	_ = (&app{}).root().Walk(func(cmd *cli.Command) error {
		for _, sub := range cmd.Commands {
			args := strings.Fields(strings.TrimPrefix(cmd.Name, "tarry") + " " + sub.Name + " --help")
			help := succeed(t, args...).stdout.String()
			contains(t, help, sub.Usage)
			lacks(t, help, "hunter2")
		}
		return nil
	})
}

func TestMistakesExit1(t *testing.T) {
	fail(t, "did you mean serve?", "server")
	fail(t, "did you mean list?", "waits", "lst")
	fail(t, "No help topic", "help", "nothing")
	fail(t, "there is no flag --nothing", "--nothing")
}

func TestVersionAndCompletion(t *testing.T) {
	contains(t, succeed(t, "version").stdout.String(), "tarry "+version())
	contains(t, succeed(t, "completion", "bash").stdout.String(), "complete ")
	contains(t, succeed(t, "waits", "--generate-shell-completion").stdout.String(), "redeliver")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestUnwritableOutputIsAnError(t *testing.T) {
	var stderr output
	equal(t, "exit code", Run(t.Context(), []string{"tarry", "version"}, nil, fullDisk{}, &stderr), 1)
	contains(t, stderr.String(), "no space left")
}
