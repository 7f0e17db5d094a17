package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

func usageError(cmd *cli.Command, format string, args ...any) error {
	return advise(fmt.Errorf(format, args...), "See: %s --help", cmd.FullName())
}

func onUsageError(_ context.Context, cmd *cli.Command, err error, _ bool) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return usageError(cmd, "%w", err)
	}
	return usageError(cmd, "there is no flag --%s%s", name, didYouMean(name, cli.SuggestFlag(cmd.Flags, name, false)))
}

// chooseCommand is the action of a command that only groups others.
func chooseCommand(_ context.Context, cmd *cli.Command) error {
	switch name := cmd.Args().First(); {
	case cmd.Args().Present():
		return usageError(cmd, "there is no command %q%s", name, didYouMean(name, cli.SuggestCommand(cmd.Commands, name)))
	case cmd == cmd.Root():
		return cli.ShowRootCommandHelp(cmd)
	default:
		return cli.ShowSubcommandHelp(cmd)
	}
}

// didYouMean drops far-fetched suggestions: the library always has one.
func didYouMean(typed, suggestion string) string {
	if typed == "" || !strings.HasPrefix(strings.TrimLeft(suggestion, "-"), typed[:1]) {
		return ""
	}
	return "; did you mean " + suggestion + "?"
}

// checkUsage refuses, for every command, what an unset shell variable leaves
// behind. It never repeats a value, which may be a secret.
func checkUsage(_ context.Context, cmd *cli.Command) error {
	for _, flag := range cmd.Flags {
		name := flag.Names()[0]
		if !cmd.IsSet(name) {
			continue
		}
		var values []string
		switch value := flag.Get().(type) {
		case []string:
			values = value
		case string:
			if values = []string{value}; cmd.Count(name) > 1 {
				return usageError(cmd, "--%s can be given only once", name)
			}
		}
		for _, value := range values {
			if strings.TrimSpace(value) == "" {
				return fmt.Errorf("--%s is empty; is a shell variable unset?", name)
			}
			if isFlag(cmd, value) {
				return fmt.Errorf("--%s has no value before the next flag; is a shell variable unset?", name)
			}
		}
	}
	args := cmd.Args().Slice()
	if slices.ContainsFunc(args, func(arg string) bool { return strings.TrimSpace(arg) == "" }) {
		return errors.New("an argument is empty; is a shell variable unset?")
	}
	if len(args) > 0 && len(cmd.Commands) == 0 && cmd.ArgsUsage == "" {
		return usageError(cmd, "unexpected argument %q; a value follows its flag, in quotes if it has spaces", args[0])
	}
	return nil
}

func isFlag(cmd *cli.Command, word string) bool {
	word, dashed := strings.CutPrefix(word, "--")
	name, _, _ := strings.Cut(word, "=")
	return dashed && slices.ContainsFunc(cmd.Flags, func(flag cli.Flag) bool { return slices.Contains(flag.Names(), name) })
}

// onlyArgument returns the argument of a command that takes exactly one.
func onlyArgument(cmd *cli.Command) (string, error) {
	if cmd.NArg() != 1 {
		return "", usageError(cmd, "expected one argument, %s, but got %d", cmd.ArgsUsage, cmd.NArg())
	}
	return cmd.Args().First(), nil
}
