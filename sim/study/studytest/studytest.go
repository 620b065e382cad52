// Package studytest holds what the tests of sweeps and searches share.
package studytest

import (
	"bytes"
	"encoding/json"
	"runtime"
	"strings"
	"testing"

	"github.com/stampede/stampede/scenarios"
)

// Document reads a scenario and applies "path=value" overrides.
func Document(t testing.TB, source string, overrides ...string) *scenarios.Document {
	t.Helper()
	document, err := scenarios.Read("test.yaml", strings.NewReader(source))
	for _, override := range overrides {
		if err == nil {
			document, err = document.Set(override, override)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return document
}

// Scenario builds what Document reads.
func Scenario(t testing.TB, source string, overrides ...string) *scenarios.Scenario {
	t.Helper()
	s, err := Document(t, source, overrides...).Build()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// SameOnAnyCores fails unless some work saves the same bytes on one core as on four.
func SameOnAnyCores[Document any](t *testing.T, work func() Document) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var saved [2][]byte
	for i, cores := range []int{1, 4} {
		runtime.GOMAXPROCS(cores)
		var err error
		if saved[i], err = json.Marshal(work()); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(saved[0], saved[1]) {
		t.Error("the results depend on the number of cores")
	}
}
