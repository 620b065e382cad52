package study

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/sim"
)

// Attempt is one repetition of a trial that may be given up for its cost.
type Attempt struct {
	Trial
	Number int
	// Allowance is the most work that it may take; 0 is any.
	Allowance int

	// Work is what it took, in about milliseconds but the same on any machine.
	Work int
	// Run is nil if it was given up or interrupted.
	Run *metrics.Run
}

var errOverAllowance = errors.New("over its allowance")

// Try makes the attempts, spread over the cores, and fills in their results.
func Try(ctx context.Context, attempts []Attempt, everyRequest bool) error {
	trials := make([]Trial, len(attempts))
	for i := range attempts {
		trials[i] = attempts[i].Trial
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(workers(trials))
	for i := 0; i < len(attempts) && running.Err() == nil; i++ {
		group.Go(func() error { return attempts[i].make(running, everyRequest) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func (a *Attempt) make(ctx context.Context, everyRequest bool) error {
	run, err := a.run(ctx, a.Number, sim.Options{EveryRequest: everyRequest, Meter: func() error {
		if a.Work++; a.Allowance > 0 && a.Work > a.Allowance {
			return errOverAllowance
		}
		return nil
	}})
	if errors.Is(err, errOverAllowance) {
		return nil
	}
	if err == nil {
		a.Run = &run
	}
	return err
}
