// Package target tests the user's own cache or service over HTTP. It can also
// serve the origin behind it, and so see both sides of the cache.
package target

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/stampede/stampede/loadtest/endpoint"
	"github.com/stampede/stampede/loadtest/trial"
)

// Config says where a target is and how to call it.
type Config struct {
	URL     *endpoint.URL
	Method  string
	Header  http.Header
	Timeout time.Duration
	// Origin is the address to serve the origin on, or empty for none.
	Origin string
	// OriginHeader is added to the origin's responses.
	OriginHeader http.Header
	// Backend, if set, is where the origin passes requests on to.
	Backend *endpoint.URL
	// MaxInFlight sizes the bound on the origin's connections.
	MaxInFlight int
}

// Target is a reachable target, with its origin listening.
type Target struct {
	Config
	client *endpoint.Client
	// origin is nil without one.
	origin *origin
	// now is the time since the Unix epoch, by a clock that is never set back.
	now func() time.Duration
}

// Open starts the origin and connects to the target, within the context's deadline.
func Open(ctx context.Context, config Config, clock clockwork.Clock) (*Target, error) {
	opened := clock.Now()
	t := &Target{Config: config, client: endpoint.NewClient(config.URL, config.Method, config.Header)}
	t.now = func() time.Duration { return time.Duration(opened.UnixNano()) + clock.Since(opened) }
	if config.Origin != "" {
		var err error
		if t.origin, err = listen(t); err != nil {
			return nil, fmt.Errorf("cannot serve the origin on %s: %s", config.Origin, trial.Cause(err))
		}
	}
	if err := t.client.Connect(ctx, 1); err != nil {
		t.Close()
		return nil, fmt.Errorf("cannot reach the target %s: %s", config.URL, trial.Cause(err))
	}
	return t, nil
}

// Close ends all requests under way and stops the origin.
func (t *Target) Close() {
	if t.client.Close(); t.origin != nil {
		t.origin.close()
	}
}
