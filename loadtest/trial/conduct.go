package trial

import (
	"errors"
	"io"
	"net"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/internal/text"
	"github.com/stampede/stampede/loadtest/endpoint"
)

// Conduct is how a trial went in ways that the model has no place for.
type Conduct struct {
	// Late holds the delay of each send, and BackendLate that of each load's end.
	Late, BackendLate *metrics.Delays
	// HitWaits holds the waits of the hits that waited for no load.
	HitWaits *metrics.Delays
	Dropped  int64
	// Troubles counts errors from outside the scenario by their cause.
	Troubles map[string]int64
}

// NewConduct returns an empty record.
func NewConduct() Conduct {
	return Conduct{Late: metrics.NewDelays(), BackendLate: metrics.NewDelays(), HitWaits: metrics.NewDelays(), Troubles: map[string]int64{}}
}

// Merge adds another trial's conduct.
func (c *Conduct) Merge(other Conduct) {
	c.Late.Merge(other.Late)
	c.BackendLate.Merge(other.BackendLate)
	c.HitWaits.Merge(other.HitWaits)
	c.Dropped += other.Dropped
	for cause, count := range other.Troubles {
		c.Troubles[cause] += count
	}
}

// maxCauses bounds the memory that a server's changing messages can take.
const maxCauses = 20

// Trouble counts an error from outside the scenario. The party is who failed, such as "store".
func (t *Trial) Trouble(party string, err error) {
	cause := party + ": " + Cause(err)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.recorder == nil || t.ctx.Err() != nil {
		return
	}
	if troubles := t.conduct.Troubles; troubles[cause] == 0 && len(troubles) >= maxCauses {
		cause = party + ": other errors"
	}
	t.conduct.Troubles[cause]++
}

// Cause words a network error without the addresses that differ from one connection to the next.
func Cause(err error) string {
	var network *net.OpError
	switch {
	case endpoint.IsTimeout(err):
		return "no answer in time"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the connection was closed"
	case errors.As(err, &network):
		for err = network.Err; errors.Unwrap(err) != nil; {
			err = errors.Unwrap(err)
		}
	}
	return text.Plain(text.Shorten(err.Error(), 160))
}
