package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

const (
	// cancelGrace is how long after a signal the cancel is tried.
	cancelGrace = 10 * time.Second
	// createPatience is how long a create that may have been stored is repeated.
	createPatience = 5 * time.Minute
	urlsOnAScreen  = 20
)

func (a *app) waitCommand() *cli.Command {
	return withClient(a.wait, &cli.Command{
		Name:  "wait",
		Usage: "Park a wait, and block until it ends",
		UsageText: `tarry wait --duration 15m
tarry wait --timeout 1h
tarry wait --for alice,bob --approve "Deploy v2?" --notify "$HOOK" && ./deploy.sh`,
		Description: `Progress goes to standard error, and the result to standard output as JSON.
Exits 0 complete, 2 timeout, 3 rejected, 4 cancelled or failed, 1 on its own errors.
SIGINT or SIGTERM cancels the wait.`,
		Flags: append(requestFlags(),
			&cli.BoolFlag{Name: "detach", Usage: "print the new wait with its URLs, and return"},
			&cli.BoolFlag{Name: "dry-run", Usage: "check the request, but store and send nothing"},
			&cli.BoolFlag{Name: "show-urls", Usage: "show the callback URLs; whoever reads them can answer", DefaultText: "on a terminal"},
			alwaysJSONFlag(),
		),
	})
}

func (a *app) wait(ctx context.Context, cmd *cli.Command, conn *connection) error {
	request, err := a.readRequest(ctx, cmd)
	if err != nil {
		return err
	}
	if cmd.Bool("dry-run") {
		wait, err := conn.DryRunWaitJSON(ctx, request.encode())
		if err != nil {
			return err
		}
		defer a.stderr.linef("Dry run: nothing was stored or sent.")
		return a.stdout.json(wait)
	}

	cleanup, stop := outlast(ctx, cancelGrace)
	defer stop()
	f := a.newFollower()
	wait, err := create(ctx, cleanup, conn, request, &f.progress)
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return cancelOwnWait(cleanup, conn, f, wait.ID)
	case cmd.Bool("detach"):
		return a.stdout.json(wait)
	}

	f.introduce(wait)
	if wait.Mode == tarry.ModeWebhook && !wait.Status.Ended() {
		a.showHowToAnswer(cmd, request, wait)
	}
	ended, err := f.await(ctx, conn)
	switch {
	case err == nil:
		return f.finish(ended)
	case ctx.Err() != nil:
		return cancelOwnWait(cleanup, conn, f, wait.ID)
	default:
		return err
	}
}

// create gives up soon on a server that was never reached. Once the wait may
// exist it carries on, even past a signal, because only the id can cancel it.
func create(ctx, cleanup context.Context, conn *connection, request object, p *progress) (*tarry.Wait, error) {
	key := request.ensureIdempotencyKey()
	body := request.encode()
	wait, err := conn.CreateWaitJSON(ctx, body)
	unavailable, ok := errors.AsType[*tarry.UnavailableError](err)
	if !ok || !unavailable.MaybeApplied {
		return wait, err
	}
	if ctx.Err() == nil {
		p.outage(unavailable.Err)
	}
	wait, err = conn.retryingFor(createPatience).CreateWaitJSON(cleanup, body)
	if _, still := errors.AsType[*tarry.UnavailableError](err); still {
		return nil, advise(fmt.Errorf("no answer from %s, so the wait may or may not exist", unavailable.Origin),
			"Look for it with: tarry waits list --key %s", shellWord(key))
	}
	if err == nil {
		p.outage(nil)
	}
	return wait, err
}

// cancelOwnWait reports how the wait really ended: the cancel may come too late.
func cancelOwnWait(ctx context.Context, conn *connection, f *follower, id string) error {
	f.note("Interrupted. Cancelling %s; a second signal leaves it as it is.", id)
	client := conn.retryingFor(2 * cancelGrace)
	wait, err := client.CancelWait(ctx, id, "tarry wait was interrupted")
	if tarry.IsStatus(err, http.StatusConflict) {
		f.note("It had already ended.")
		wait, err = client.GetWait(ctx, id)
	}
	if err == nil {
		return f.finish(wait)
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("the server did not answer within %v", cancelGrace)
	}
	return advise(fmt.Errorf("%s may still be waiting: %w", id, err), "Cancel it with: tarry waits cancel %s", id)
}

func (a *app) showHowToAnswer(cmd *cli.Command, request object, wait *tarry.Wait) {
	asked := cmd.Bool("show-urls")
	if !asked && (cmd.IsSet("show-urls") || !a.stderr.terminal) {
		if !request.tellsParties() {
			a.stderr.linef("Its URLs are secret, and nobody was sent them. Get them with: tarry waits urls %s", wait.ID)
		}
		return
	}

	names := slices.Sorted(maps.Keys(wait.CallbackURLs))
	shown := names
	if !asked {
		shown = names[:min(len(names), urlsOnAScreen)]
	}
	heading, command := "Answer with a POST of any body:", func(url string) string { return `curl -d '{}' ` + shellWord(url) }
	if request.has("approval") {
		heading, command = "Open to approve or reject:", func(url string) string { return url }
	}
	var rows table
	for _, name := range shown {
		rows.add("  "+name, command(wait.CallbackURLs[name]))
	}
	if wait.SharedURL != "" {
		rows.add("  (shared)", wait.SharedURL)
	}
	a.stderr.blankLine()
	a.stderr.linef("%s", heading)
	a.stderr.table(rows)
	if rest := len(names) - len(shown); rest > 0 {
		a.stderr.linef("  and %d more: tarry waits urls %s", rest, wait.ID)
	}
	a.stderr.blankLine()
}
