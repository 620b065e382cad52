// Package property runs property tests from a fixed seed, so that a test passes
// or fails the same way every time. Pass -rapid.seed=0 to explore at random.
package property

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

func init() {
	// This runs before the command line is parsed, which can therefore override it.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// Check is rapid.Check, seeded.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
