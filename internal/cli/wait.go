package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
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
			showURLsFlag(),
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
	f := a.newWaitFollower()
	key := request.ensureIdempotencyKey()
	wait, err := create(ctx, cleanup, conn, &f.progress, "wait", "--key "+shellWord(key),
		func(ctx context.Context, client *tarry.Client) (*tarry.Wait, error) {
			return client.CreateWaitJSON(ctx, request.encode())
		})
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

func cancelOwnWait(ctx context.Context, conn *connection, f *waitFollower, id string) error {
	wait, err := cancelOwn(ctx, conn, &f.progress, "wait", id, (*tarry.Client).CancelWait, (*tarry.Client).GetWait)
	if err != nil {
		return err
	}
	return f.finish(wait)
}

func (a *app) showHowToAnswer(cmd *cli.Command, request object, wait *tarry.Wait) {
	switch few := urlsShown(cmd, a.stderr); {
	case few > 0:
		a.stderr.howToAnswer(wait, request.has("approval"), few)
	case !request.tellsParties():
		a.stderr.linef("Its URLs are secret, and nobody was sent them. Get them with: tarry waits urls %s", wait.ID)
	}
}
