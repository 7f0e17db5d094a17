// Package e2e tests the built binary as its users meet it: through crashes, in
// a browser, and with the README and the examples as they are shipped.
package e2e

import (
	"bufio"
	"bytes"
	"os/exec"
	"regexp"
	"testing"

	"github.com/tarry/tarry/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func eachProcess(t *testing.T, test func(t *testing.T, p *testkit.Process), env ...string) {
	testkit.EachStore(t, func(t *testing.T, postgresURL string) {
		test(t, testkit.StartProcess(t, testkit.ProcessOptions{Env: append([]string{"TARRY_POSTGRES=" + postgresURL}, env...)}))
	})
}

// program is a command that runs beside the test.
type program struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdout bytes.Buffer
	stderr *bufio.Scanner
	said   string
}

// startScript runs a shell script from the root of the checkout.
func startScript(t *testing.T, env []string, script string) *program {
	t.Helper()
	if _, err := exec.LookPath("sh"); err != nil {
		testkit.Missing(t, err)
	}
	p := &program{t: t, cmd: exec.CommandContext(t.Context(), "sh", "-c", script)}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout = "..", env, &p.stdout
	stderr, err := p.cmd.StderrPipe()
	testkit.Same(t, err, nil)
	testkit.Same(t, p.cmd.Start(), nil)
	p.stderr = bufio.NewScanner(stderr)
	return p
}

// says waits for the next line of standard error that matches, and returns the match.
func (p *program) says(pattern string) string {
	p.t.Helper()
	for p.stderr.Scan() {
		p.said += p.stderr.Text() + "\n"
		if found := regexp.MustCompile(pattern).FindString(p.stderr.Text()); found != "" {
			return found
		}
	}
	p.t.Fatalf("it never said %s:\n%s", pattern, p.said)
	return ""
}

// exits returns standard output.
func (p *program) exits(code int) string {
	p.t.Helper()
	for p.stderr.Scan() {
		p.said += p.stderr.Text() + "\n"
	}
	if _ = p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != code {
		p.t.Fatalf("exit code %d, want %d:\n%s\n%s", p.cmd.ProcessState.ExitCode(), code, p.said, &p.stdout)
	}
	return p.stdout.String()
}

const callbackURL = `http://[0-9.:]+/c/\w+`
