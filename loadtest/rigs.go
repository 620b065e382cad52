package loadtest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/loadtest/endpoint"
	"github.com/stampede/stampede/loadtest/fleet"
	"github.com/stampede/stampede/loadtest/store"
	"github.com/stampede/stampede/loadtest/target"
	"github.com/stampede/stampede/loadtest/trial"
)

// storeRig runs our own policies on a store.
type storeRig struct {
	*Plan
	store  store.Store
	prefix string
	// backend is nil unless it is the user's own.
	backend *endpoint.Client
}

func (p *Plan) connectStore(ctx context.Context) (rig, error) {
	r, o := &storeRig{Plan: p, prefix: store.NewPrefix()}, &p.options
	var err error
	if r.store, err = o.Store.Open(ctx, o.Clock, r.prefix, cmp.Or(o.Timeout, StoreTimeout)); err != nil {
		return nil, fmt.Errorf("cannot use the store %s: %s", o.Store, trial.Cause(err))
	}
	if r.backend, err = p.connectBackend(ctx); err != nil {
		r.store.Close()
		return nil, err
	}
	return r, nil
}

// connectBackend returns no client if the backend is the scenario's.
func (p *Plan) connectBackend(ctx context.Context) (client *endpoint.Client, err error) {
	if o := &p.options; o.Backend != nil {
		client = endpoint.NewClient(o.Backend, o.Method, o.Header)
		if err := client.Connect(ctx, 1); err != nil {
			return nil, fmt.Errorf("cannot reach the backend %s: %s", o.Backend, trial.Cause(err))
		}
	}
	return client, nil
}

func (r *storeRig) mount(t *trial.Trial, name string) (mounted, error) {
	backend := t.Load
	if r.backend != nil {
		backend = r.backendFor(t, name)
	}
	f := fleet.New(t, r.store, name, backend)
	m := mounted{System: f, begin: func() error { return nil }}
	m.unmount = func(ctx context.Context, _ *metrics.Run) []string {
		// A write that is on its way would otherwise land after the delete.
		t.Settle(nil, 100*time.Millisecond)
		if err := store.Within(ctx, func() error { return f.Clear(ctx) }); err != nil && r.options.Store.Remote() {
			return []string{fmt.Sprintf("Not all of the test's keys could be removed. They begin with %s and will expire by themselves.", r.prefix)}
		}
		return nil
	}
	if err := store.Within(t.Context(), f.Fill); err != nil {
		return m, fmt.Errorf("cannot fill the store %s: %s", r.options.Store, trial.Cause(err))
	}
	return m, nil
}

func (r *storeRig) backendFor(t *trial.Trial, name string) fleet.Backend {
	names := trial.NewKeyNames(t.Scenario, r.prefix+"-"+name)
	return func(ctx context.Context, load trial.Load) trial.Loaded {
		return t.LoadBy(ctx, load, func(ctx context.Context) bool {
			err := r.backend.Do(ctx, names.Subject(load.Key, 0), time.Now().Add(r.httpTimeout()), func(endpoint.Response) {})
			if err != nil && ctx.Err() == nil {
				t.Trouble("backend", err)
			}
			return err == nil
		})
	}
}

func (r *storeRig) close() {
	if r.store.Close(); r.backend != nil {
		r.backend.Close()
	}
}

// targetRig tests the user's own cache.
type targetRig struct {
	*target.Target
	prefix string
}

func (p *Plan) connectTarget(ctx context.Context) (rig, error) {
	o := &p.options
	if backend, err := p.connectBackend(ctx); err != nil {
		return nil, err
	} else if backend != nil {
		backend.Close() // the origin has connections of its own
	}
	t, err := target.Open(ctx, target.Config{
		URL: o.Target, Method: o.Method, Header: o.Header, Timeout: p.httpTimeout(),
		Origin: o.Origin, OriginHeader: o.OriginHeader, Backend: o.Backend, MaxInFlight: o.MaxInFlight,
	}, o.Clock)
	return targetRig{t, store.NewPrefix()}, err
}

func (r targetRig) mount(t *trial.Trial, name string) (mounted, error) {
	run := r.NewRun(t, r.prefix+"-"+name)
	return mounted{run, run.Begin, func(_ context.Context, result *metrics.Run) []string {
		if result.Charts == nil {
			return nil // it never began
		}
		return run.Qualify(result)
	}}, nil
}

func (r targetRig) close() { r.Close() }
