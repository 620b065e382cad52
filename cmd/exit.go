package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/stampede/stampede/internal/text"
	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/sim/study"
)

// The exit codes.
const (
	exitDone        = 0
	exitFailed      = 1
	exitBadInput    = 2
	exitUnmet       = 3
	exitInterrupted = 130
)

// codedError is an error with an exit code other than exitFailed.
type codedError struct {
	error
	code int
}

func (e codedError) Unwrap() error { return e.error }

// usagef reports bad input or usage, as fmt.Errorf does.
func usagef(format string, args ...any) error {
	return codedError{fmt.Errorf(format, args...), exitBadInput}
}

// exit prints an error, if there is one, and returns the exit code.
func exit(ctx context.Context, stderr io.Writer, err error) int {
	if ctx.Err() != nil {
		fmt.Fprintln(stderr, "stampede: interrupted")
		return exitInterrupted
	}
	if err == nil {
		return exitDone
	}
	for line := range strings.Lines("stampede: " + err.Error()) {
		fmt.Fprintln(stderr, strings.TrimRight(text.Plain(line), " "))
	}
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code
	}
	_, badScenario := errors.AsType[*scenarios.Error](err)
	if _, tooLarge := errors.AsType[*study.TooLargeError](err); badScenario || tooLarge {
		return exitBadInput
	}
	return exitFailed
}

// interruptible abandons work that cannot watch a context, such as a blocked
// read, when the user presses Ctrl-C.
func interruptible[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var value, nothing T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return nothing, ctx.Err()
	}
}
