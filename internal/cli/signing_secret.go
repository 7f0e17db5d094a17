package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/tarry/tarry"
)

func (a *app) signingSecretCommand() *cli.Command {
	return withClient(a.signingSecret, &cli.Command{
		Name:  "signing-secret",
		Usage: "Print the secret with which receivers verify deliveries",
		Flags: []cli.Flag{jsonFlag()},
	})
}

func (a *app) signingSecret(ctx context.Context, cmd *cli.Command, conn *connection) error {
	secret, err := conn.SigningSecret(ctx)
	if err != nil {
		return err
	}
	return a.report(cmd, tarry.SigningSecret{Secret: secret}, "%s", secret)
}
