package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

// completionFlag, as the last argument, has the library print completions and succeed.
const completionFlag = "--generate-shell-completion"

// The library's errors about flags are only text.
var (
	unknownFlag = regexp.MustCompile(`(?s)^flag provided but not defined: -(.*)`)
	badValue    = regexp.MustCompile(`^invalid value (".*") for flag -([\w-]+): `)
)

func usageError(cmd *cli.Command, format string, args ...any) error {
	return advise(fmt.Errorf(format, args...), "See: %s --help", cmd.FullName())
}

func onUsageError(_ context.Context, cmd *cli.Command, err error, _ bool) error {
	if match := unknownFlag.FindStringSubmatch(err.Error()); match != nil {
		name := match[1]
		return usageError(cmd, "there is no flag --%s%s", name, didYouMean(name, cli.SuggestFlag(cmd.Flags, name, false)))
	}
	if match := badValue.FindStringSubmatch(err.Error()); match != nil {
		switch value, name := match[1], match[2]; flagNamed(cmd, name).(type) {
		case *cli.IntFlag:
			return usageError(cmd, "--%s must be a whole number, not %s", name, value)
		case *cli.BoolFlag:
			return usageError(cmd, "--%s must be true or false, not %s", name, value)
		}
	}
	return usageError(cmd, "%w", err)
}

// completesAValue reports whether completionFlag stands where a flag's value is
// due. It may then be someone's text, as in --approve "$TITLE" && ./deploy.sh,
// and must not succeed. Shells ignore the exit code of a completion.
func completesAValue(root *cli.Command, args []string) (found bool) {
	last := len(args) - 1
	if last < 1 || args[last] != completionFlag || !strings.HasPrefix(args[last-1], "-") {
		return false
	}
	_ = root.Walk(func(cmd *cli.Command) error {
		flag, ok := flagNamed(cmd, strings.TrimLeft(args[last-1], "-")).(cli.DocGenerationFlag)
		found = found || ok && flag.TakesValue()
		return nil
	})
	return found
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
// behind. It never repeats a flag's value, which may be a secret.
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
		case string, int:
			if values = []string{fmt.Sprint(value)}; cmd.Count(name) > 1 {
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
		if cmd.IsSet("notify-header") || cmd.IsSet("resume-header") { // the argument may be its value
			return usageError(cmd, `unexpected argument; a header goes in quotes, as "Name: value"`)
		}
		return usageError(cmd, "unexpected argument %q; a value follows its flag, in quotes if it has spaces", args[0])
	}
	return nil
}

func isFlag(cmd *cli.Command, word string) bool {
	word, dashed := strings.CutPrefix(word, "--")
	name, _, _ := strings.Cut(word, "=")
	return dashed && flagNamed(cmd, name) != nil
}

func flagNamed(cmd *cli.Command, name string) cli.Flag {
	for _, flag := range cmd.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

// onlyArgument returns the argument of a command that takes exactly one.
func onlyArgument(cmd *cli.Command) (string, error) {
	if cmd.NArg() != 1 {
		return "", usageError(cmd, "expected one argument, %s, but got %d", cmd.ArgsUsage, cmd.NArg())
	}
	return cmd.Args().First(), nil
}
