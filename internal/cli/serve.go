package cli

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry/internal/server"
)

func (a *app) serveCommand() *cli.Command {
	allowHost := listFlag("allow-host", "private `HOSTS`, addresses or CIDRs that deliveries may reach, comma-separated")
	allowHost.Sources = variableOf("allow-host")
	return &cli.Command{
		Name:  "serve",
		Usage: "Run the server",
		Description: `Needs no settings. ` + apiKeyVariable + ` may hold one API key or several, comma-separated.
Without it a key is made at the first start, and "tarry key" prints it.`,
		Flags: []cli.Flag{
			setting("listen", server.DefaultListen, "the `ADDRESS` to listen on"),
			dataDirFlag("the `FOLDER` for the store and the key"),
			setting("postgres", "", "a PostgreSQL `URL`, used in place of SQLite"),
			setting("public-url", "", "the base `URL` of every link; needed unless --listen is loopback"),
			allowHost,
			setting("retention", server.DefaultRetention, "the `DURATION` for which an ended wait or run is kept"),
			setting("drain", server.DefaultDrain, "the `DURATION` that a stop waits for a flow's POSTs in flight"),
			setting("smtp", "", "an smtps:// or smtp:// `URL`, with its login"),
			setting("mail-from", "", "the `ADDRESS` that mail comes from"),
			setting("log-level", "info", "the lowest `LEVEL` logged: debug, info, warn or error"),
			setting("log-format", "auto", "the log's `FORMAT`: text, json, or auto for text on a terminal"),
		},
		Action: a.serve,
	}
}

func (a *app) serve(ctx context.Context, cmd *cli.Command) error {
	log, err := a.newLogger(cmd.String("log-level"), cmd.String("log-format"))
	if err != nil {
		return err
	}
	config := server.Config{
		Listen:     cmd.String("listen"),
		DataDir:    cmd.String("data-dir"),
		Postgres:   cmd.String("postgres"),
		PublicURL:  cmd.String("public-url"),
		AllowHosts: withoutEmpty(splitCommas(cmd.StringSlice("allow-host")...)),
		Retention:  cmd.String("retention"),
		Drain:      cmd.String("drain"),
		SMTP:       cmd.String("smtp"),
		MailFrom:   cmd.String("mail-from"),
		APIKeys:    keysFromEnvironment(),
		Version:    version(),
		Log:        log,
	}
	// The live heap is a few MiB, so the collector would run many times a second.
	// It counts these bytes, which are never touched and take no memory.
	defer runtime.KeepAlive(make([]byte, 12<<20))
	running, err := server.Start(ctx, config)
	if err != nil {
		// It has a line for each bad setting, or for each address that was tried.
		for _, line := range slices.Compact(strings.Split(err.Error(), "\n")) {
			a.stderr.linef("tarry: %s", strings.TrimSpace(line))
		}
		return exitCode(exitError)
	}
	if a.stderr.terminal {
		a.welcome(running.URL(), config)
		a.stderr.linef(`The console, for the next 5 minutes ("tarry console" makes a new link):`)
		a.stderr.blankLine()
		a.stderr.linef("  %s", running.ConsoleLink())
		a.stderr.blankLine()
	}
	<-ctx.Done()
	return running.Stop()
}

func (a *app) newLogger(levelName, format string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, fmt.Errorf("--log-level must be debug, info, warn or error, not %q", levelName)
	}
	options := &slog.HandlerOptions{Level: level}
	switch {
	case format == "text", format == "auto" && a.stderr.terminal:
		return slog.New(slog.NewTextHandler(a.stderr.out, options)), nil
	case format == "json", format == "auto":
		return slog.New(slog.NewJSONHandler(a.stderr.out, options)), nil
	default:
		return nil, fmt.Errorf("--log-format must be text, json or auto, not %q", format)
	}
}

// welcome shows a first command, with whatever it needs to find this server.
func (a *app) welcome(url string, config server.Config) {
	a.stderr.blankLine()
	a.stderr.linef("Tarry is ready at %s, and Ctrl-C stops it. In another terminal, try:", url)
	a.stderr.blankLine()
	if url != defaultURL {
		a.stderr.linef("  export TARRY_URL=%s", shellWord(url))
	}
	if len(config.APIKeys) > 0 {
		a.stderr.linef("  export %s=...", apiKeyVariable)
	} else if dataDir, err := filepath.Abs(config.DataDir); err == nil && dataDir != server.DefaultDataDir() {
		a.stderr.linef("  export TARRY_DATA_DIR=%s", shellWord(dataDir))
	}
	a.stderr.linef(`  tarry wait --approve "Ship it?" --timeout 10m`)
	a.stderr.blankLine()
}
