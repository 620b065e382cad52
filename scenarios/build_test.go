package scenarios_test

import (
	"strings"
	"testing"

	"github.com/stampede/stampede/scenarios"
)

// build reads a scenario as the file s.yaml, and applies assignments as --set does.
func build(source string, sets ...string) (*scenarios.Scenario, error) {
	document, err := scenarios.Read("s.yaml", strings.NewReader(source))
	for _, assignment := range sets {
		if err == nil {
			document, err = document.Set("--set", assignment)
		}
	}
	if err != nil {
		return nil, err
	}
	return document.Build()
}

func mustBuild(t *testing.T, source string, sets ...string) *scenarios.Scenario {
	t.Helper()
	s, err := build(source, sets...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}
