package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echoWindow is how soon a second signal is taken for a copy of the first.
// Wrappers such as timeout and npm signal both their child and its group.
const echoWindow = 500 * time.Millisecond

// Main runs the process's own command line. The first SIGINT or SIGTERM asks
// the command to finish up, and a second one exits at once.
func Main() int {
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		first := time.Now()
		// Ctrl-C also ends the reader of a pipe, and that must not cut the cleanup short.
		signal.Ignore(syscall.SIGPIPE)
		interrupt()
		for range signals {
			if time.Since(first) > echoWindow {
				fmt.Fprintln(os.Stderr, "tarry: stopped by a second signal, without finishing up")
				os.Exit(exitError)
			}
		}
	}()
	return Run(ctx, os.Args, os.Stdin, os.Stdout, os.Stderr)
}

// outlast returns a context that ends a grace period after ctx does.
func outlast(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return later, func() { stop(); cancel() }
}
