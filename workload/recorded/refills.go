package recorded

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/stampede/stampede/internal/units"
	"github.com/stampede/stampede/workload/trace"
)

// setMeaning is what a SET in a trace stands for.
type setMeaning string

const (
	setsWrite  setMeaning = "write"
	setsRefill setMeaning = "refill"
	setsInfer  setMeaning = "infer"
)

// refills tells the SETs that answer a miss from those that change a value.
// Replayed as writes, the first kind would invalidate every entry as it is loaded.
//
// A SET is a refill if a recent read of its key found it, as far as the trace
// shows, not cached.
type refills struct{ keys []keyHistory }

type keyHistory struct {
	// cachedUntil means nothing until known.
	cachedUntil time.Duration
	known       bool
	// unanswered is the reads that may have missed, the oldest first.
	unanswered []possibleMiss
}

type possibleMiss struct {
	at     time.Duration
	client uint32
	// certain says that the key had been deleted or had expired.
	certain bool
}

const (
	longestLoad = time.Minute
	// Most reads of a key with no known history are hits, so few of them are kept.
	mostCertainMisses, mostPossibleMisses = 4096, 256
)

// classify follows an operation and returns its event, or a refill in its place.
func (r *refills) classify(o *operation, e trace.Event) trace.Event {
	for int(e.Key) >= len(r.keys) {
		r.keys = append(r.keys, keyHistory{})
	}
	k := &r.keys[e.Key]
	for len(k.unanswered) > 0 && k.unanswered[0].at < o.at-longestLoad {
		k.unanswered = k.unanswered[1:]
	}
	until := units.Never
	if o.ttl > 0 {
		until = o.at + units.Clamp(o.ttl*1e9)
	}
	switch {
	case o.verb == get && (!k.known || o.at >= k.cachedUntil):
		if n := len(k.unanswered); n >= mostCertainMisses || !k.known && n >= mostPossibleMisses {
			k.unanswered = k.unanswered[1:]
		}
		k.unanswered = append(k.unanswered, possibleMiss{o.at, uint32(xxhash.Sum64(o.client)), k.known})
	case o.verb == set:
		k.known, k.cachedUntil = true, until
		if len(k.unanswered) > 0 {
			took := k.answer(o)
			return trace.NewEvent(o.at-took, e.Key, trace.Refill, took.Seconds())
		}
	case o.verb == change:
		k.known, k.cachedUntil = true, o.at
	case o.ttl > 0:
		k.known, k.cachedUntil = true, until
	}
	return e
}

// answer pairs a SET with its miss, and returns the time between them, or 0 if that is in doubt.
func (k *keyHistory) answer(o *operation) time.Duration {
	client := uint32(xxhash.Sum64(o.client))
	own := func(m possibleMiss) bool { return m.client == client }
	i := slices.IndexFunc(k.unanswered, func(m possibleMiss) bool { return m.certain && own(m) })
	if i < 0 { // a pool may send the SET on another connection
		i = slices.IndexFunc(k.unanswered, func(m possibleMiss) bool { return m.certain })
	}
	if i >= 0 {
		took := o.at - k.unanswered[i].at
		k.unanswered = slices.Delete(k.unanswered, i, i+1)
		return max(took, 0)
	}
	// Of a client's reads with no known history, only the last can have missed.
	for _, m := range slices.Backward(k.unanswered) {
		if own(m) {
			k.unanswered = slices.DeleteFunc(k.unanswered, own)
			return max(o.at-m.at, 0)
		}
	}
	k.unanswered = k.unanswered[1:]
	return 0
}
