package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v3"
)

func (a *app) backupCommand() *cli.Command {
	return withClient(a.backup, &cli.Command{
		Name:      "backup",
		Usage:     "Save a consistent copy of a running server's SQLite store",
		ArgsUsage: "FILE",
		Description: `FILE may be - for standard output. To restore, put the copy in an empty data
folder as tarry.db. It holds every secret in the store, so only its owner can read it.`,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "force", Usage: "replace FILE if it exists"}},
	})
}

func (a *app) backup(ctx context.Context, cmd *cli.Command, conn *connection) error {
	path, err := onlyArgument(cmd)
	if err != nil {
		return err
	}
	if path == "-" {
		if a.stdout.terminal {
			return errors.New("standard output is a terminal; name a file, or redirect it")
		}
		_, err := conn.Backup(ctx, a.stdout)
		return err
	}
	size, err := saveBackup(ctx, conn, path, cmd.Bool("force"))
	if err != nil {
		return err
	}
	a.stdout.linef("Saved %s (%.1f MB).", path, float64(size)/1e6)
	return nil
}

// saveBackup gives the copy its name only once it is whole and on disk.
func saveBackup(ctx context.Context, conn *connection, path string, force bool) (int64, error) {
	if err := checkReplaceable(path, force); err != nil {
		return 0, err
	}
	partial, err := os.CreateTemp(filepath.Dir(path), ".tarry-backup-*")
	if err != nil {
		return 0, fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(partial.Name())
	defer partial.Close()

	size, err := conn.Backup(ctx, partial)
	if err != nil {
		return 0, err
	}
	// The name is checked again, because a large copy takes a while.
	if err := errors.Join(partial.Sync(), partial.Close(), checkReplaceable(path, force)); err != nil {
		return 0, err
	}
	return size, os.Rename(partial.Name(), path)
}

func checkReplaceable(path string, force bool) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is a folder, link or device; name a file", path)
	case !force:
		return fmt.Errorf("%s exists; choose another name, or add --force to replace it", path)
	default:
		return nil
	}
}
