package cli

import (
	"os"
	"regexp"
	"testing"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry/internal/testkit"
)

func TestTheManualHasEveryCommandAndFlagAndNoOther(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/cli.md")))
	exists := map[string]bool{"--help": true}
	_ = (&app{}).root().Walk(func(cmd *cli.Command) error {
		if !regexp.MustCompile("`(tarry )?" + cmd.Name + `\b`).MatchString(manual) {
			t.Errorf("the manual lacks the command %s", cmd.Name)
		}
		for _, flag := range cmd.Flags {
			exists["--"+flag.Names()[0]] = true
		}
		return nil
	})
	described := map[string]bool{}
	for _, flag := range regexp.MustCompile(`--[a-z][a-z-]*`).FindAllString(manual, -1) {
		described[flag] = true
	}
	testkit.Same(t, described, exists)
}
