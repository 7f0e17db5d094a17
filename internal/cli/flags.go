package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry/internal/server"
)

// apiKeyVariable has no flag, which would show the key in the process list.
const apiKeyVariable = "TARRY_API_KEY"

// variable is the source of a flag in the environment. An empty one is unset,
// since that is how Compose and CI systems pass on a value that they lack.
type variable string

func (v variable) Lookup() (string, bool) {
	value := strings.TrimSpace(os.Getenv(string(v)))
	return value, value != ""
}
func (v variable) IsFromEnv() bool  { return true }
func (v variable) Key() string      { return string(v) }
func (v variable) String() string   { return "the variable " + string(v) }
func (v variable) GoString() string { return string(v) }

// variableOf names a flag's variable: --data-dir is TARRY_DATA_DIR.
func variableOf(flag string) cli.ValueSourceChain {
	return cli.NewValueSourceChain(variable("TARRY_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))))
}

// setting is a flag that has a variable.
func setting(name, value, usage string) *cli.StringFlag {
	return &cli.StringFlag{Name: name, Value: value, Usage: usage, Sources: variableOf(name)}
}

func dataDirFlag(usage string) cli.Flag {
	flag := setting("data-dir", server.DefaultDataDir(), usage)
	flag.TakesFile = true
	return flag
}

// listFlag may be repeated.
func listFlag(name, usage string) *cli.StringSliceFlag {
	flag := &cli.StringSliceFlag{Name: name, Usage: usage}
	flag.SetStringer(func(cli.Flag) string {
		// The library's help spells such a flag twice, which doubles the width of its column.
		return (&cli.StringFlag{Name: name, Usage: usage + " (repeatable)", Sources: flag.Sources}).String()
	})
	return flag
}

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

// alwaysJSONFlag lets a script pass --json to a command that prints nothing else.
func alwaysJSONFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Hidden: true} }

// splitCommas splits each value at its commas, and trims the items.
func splitCommas(values ...string) (items []string) {
	for _, value := range values {
		for item := range strings.SplitSeq(value, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}

func withoutEmpty(items []string) []string {
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// labels reads --label. A value runs to the end, commas and "=" included.
func labels(cmd *cli.Command) (map[string]string, error) {
	pairs := map[string]string{}
	for _, label := range cmd.StringSlice("label") {
		key, value, found := strings.Cut(label, "=")
		if !found || key == "" {
			return nil, fmt.Errorf("--label %q must be KEY=VALUE", label)
		}
		if earlier, repeated := pairs[key]; repeated && earlier != value {
			return nil, fmt.Errorf("--label %q is given twice; a label has one value", key)
		}
		pairs[key] = value
	}
	return pairs, nil
}
