// Tarry is a durable wait server and its command line.
package main

import (
	"os"

	"github.com/tarry/tarry/internal/cli"
)

func main() { os.Exit(cli.Main()) }
