// Package cli is the tarry command. It reaches a running server only through
// the Go client.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v3"
)

// app is what the commands of one run share.
type app struct {
	stdin          io.Reader
	stdout, stderr *screen
}

// Run carries out one command line, of which args[0] is the program's name,
// and returns the exit code. The end of ctx stands for SIGINT or SIGTERM.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return (&app{stdin: stdin, stdout: newScreen(stdout), stderr: newScreen(stderr)}).run(ctx, args)
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.root()
	err := root.Run(ctx, args)
	if completesAValue(root, args) {
		return exitError
	}
	// A result that could not be written, as to a full disk, is not a success.
	if a.stdout.err != nil {
		err = a.stdout.err
	}
	if err == nil {
		return exitComplete
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	a.complain(err)
	return exitError
}

func (a *app) complain(err error) {
	if faulty, ok := errors.AsType[*fileFaults](err); ok {
		faulty.print(a.stderr)
		return
	}
	a.stderr.linef("tarry: %v", err)
	if advised, ok := errors.AsType[*advisedError](err); ok {
		a.stderr.linef("%s", advised.advice)
	}
}

// advisedError is an error with a second line that says what to do about it.
type advisedError struct {
	error
	advice string
}

func (e *advisedError) Unwrap() error { return e.error }

func advise(err error, format string, args ...any) error {
	return &advisedError{error: err, advice: fmt.Sprintf(format, args...)}
}

func (a *app) root() *cli.Command {
	root := &cli.Command{
		Name:    "tarry",
		Usage:   "park work until a time, a webhook or a group of people releases it",
		Version: version(),
		Commands: []*cli.Command{
			a.serveCommand(),
			a.waitCommand(),
			a.waitsCommand(),
			a.runCommand(),
			a.runsCommand(),
			a.flowsCommand(),
			a.consoleCommand(),
			a.backupCommand(),
			a.keyCommand(),
			a.signingSecretCommand(),
			a.versionCommand(),
		},
		EnableShellCompletion: true,
		ConfigureShellCompletionCommand: func(completion *cli.Command) {
			completion.Hidden = false
			completion.Usage = "Print a completion script for bash, zsh, fish or pwsh"
		},
		ArgValidator: checkUsage,
		Reader:       a.stdin,
		Writer:       a.stdout,
		ErrWriter:    a.stderr,
		// The library would exit by itself, with codes that mean endings here.
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
	}
	_ = root.Walk(func(cmd *cli.Command) error {
		cmd.DisableSliceFlagSeparator = true
		cmd.OnUsageError = onUsageError
		if len(cmd.Commands) == 0 {
			cmd.HideHelpCommand = true
		} else {
			cmd.Action = chooseCommand
		}
		return nil
	})
	return root
}
