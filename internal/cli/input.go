package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tarry/tarry/internal/jsonio"
)

// jsonValue reads a flag that is JSON, or @FILE, or @- for standard input.
func (a *app) jsonValue(ctx context.Context, cmd *cli.Command, flag string) (json.RawMessage, error) {
	if path, isFile := strings.CutPrefix(cmd.String(flag), "@"); isFile {
		return a.readJSON(ctx, path)
	}
	value, err := jsonio.Compact([]byte(cmd.String(flag)))
	if err != nil {
		return nil, fmt.Errorf("--%s must be JSON or @FILE: %w", flag, err)
	}
	return value, nil
}

func (a *app) readJSON(ctx context.Context, path string) (json.RawMessage, error) {
	text, err := a.readText(ctx, path)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("%s is empty", inputName(path))
	}
	value, err := jsonio.Compact(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not valid JSON: %w", inputName(path), err)
	}
	return value, nil
}

// readText reads a file, or standard input for "-", in the encoding that its
// byte-order mark names.
func (a *app) readText(ctx context.Context, path string) ([]byte, error) {
	var text []byte
	done := make(chan error, 1)
	// A terminal or a pipe can block for good, and Ctrl-C must still work.
	go func() {
		var err error
		if path == "-" {
			text, err = io.ReadAll(a.stdin)
		} else {
			text, err = os.ReadFile(path)
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, errInterrupted
	case err := <-done:
		if err != nil {
			return nil, err
		}
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
		return text, err
	}
}

func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}
