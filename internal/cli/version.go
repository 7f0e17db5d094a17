package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v3"
)

// releaseVersion is set by a release build, with -ldflags -X.
var releaseVersion string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && releaseVersion == "" {
		return strings.Trim(info.Main.Version, "()")
	}
	return releaseVersion
}

func (a *app) versionCommand() *cli.Command {
	return &cli.Command{
		Name:  "version",
		Usage: "Print the version",
		Flags: []cli.Flag{jsonFlag()},
		Action: func(_ context.Context, cmd *cli.Command) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			build := map[string]string{"version": version(), "go": runtime.Version(), "platform": platform}
			return a.report(cmd, build, "tarry %s (%s, %s)", version(), runtime.Version(), platform)
		},
	}
}
