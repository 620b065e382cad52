// Stampede simulates and load-tests cache stampedes, to compare defences before a rollout.
package main

import (
	"os"

	"github.com/stampede/stampede/cmd"
)

func main() { os.Exit(cmd.Main()) }
