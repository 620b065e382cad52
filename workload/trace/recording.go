package trace

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stampede/stampede/internal/units"
	"github.com/stampede/stampede/workload"
	"github.com/stampede/stampede/workload/datafile"
)

// Builder collects events in any order.
type Builder struct {
	Keys  *Keys
	spool spool
	// parts has the position at which each file's events end, and their spread.
	parts []part
}

type part struct {
	end    int64
	spread time.Duration
}

// NewBuilder returns an empty builder.
func NewBuilder() *Builder { return &Builder{Keys: newKeys(MaxKeys)} }

// Add appends an event.
func (b *Builder) Add(e Event) error { return b.spool.add(e) }

// EndFile says that each event since the last call happened at some moment up
// to spread after its time. Left where they are, all the requests with one
// coarse stamp would arrive together, as a stampede that never was.
func (b *Builder) EndFile(spread time.Duration) {
	b.parts = append(b.parts, part{b.spool.len(), spread})
}

// Discard releases a builder that will not be finished.
func (b *Builder) Discard() { b.spool.close() }

// Recording is a finished trace. It is safe for concurrent use.
type Recording struct {
	Keys *Keys
	// Requests counts them for each key; Total is their sum.
	Requests []int64
	Total    int64
	// Start is the time of the first request or write, and Observed the time from there to the last.
	Start, Observed time.Duration
	// Span also covers the wait for the request after the last.
	Span time.Duration

	written []bool
	spool   *spool
}

// Finish keeps the events in [from, to), spreads them and puts them in order.
func (b *Builder) Finish(ctx context.Context, from, to time.Duration, progress datafile.Progress) (*Recording, error) {
	r := &Recording{Keys: b.Keys, Requests: make([]int64, b.Keys.Len()), written: make([]bool, b.Keys.Len()), spool: &b.spool}
	advance, done := progress.Start("ordering requests", 2*b.spool.len())
	defer done()
	runs, err := b.sortChunks(ctx, r, from, to, advance)
	if err == nil && (len(runs) != 1 || runs[0].to-runs[0].from < b.spool.len()) {
		r.spool = &spool{}
		if len(runs) > 0 {
			err = merge(ctx, &b.spool, r.spool, runs, advance)
		}
		b.Discard()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// sortChunks filters, counts, spreads and sorts each chunk where it lies.
func (b *Builder) sortChunks(ctx context.Context, r *Recording, from, to time.Duration, advance func(int64)) (runs runHeap, err error) {
	size := min(chunkEvents, b.spool.len())
	buffer, spare := make([]Event, size), make([]Event, size)
	random := workload.Seed(0).Stream(workload.ForArrivals)
	first, last, end, previous := units.Never, -units.Never, -units.Never, time.Duration(0)
	parts := b.parts
	for at := int64(0); at < b.spool.len(); at += size {
		chunk, err := b.spool.read(at, buffer)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		kept, moved := chunk[:0], false
		for i, e := range chunk {
			for at+int64(i) >= parts[0].end {
				parts = parts[1:]
			}
			if e.At < from || e.At >= to {
				continue
			}
			if op := e.Op(); op <= Write {
				first, last, end = min(first, e.At), max(last, e.At), max(end, e.At+parts[0].spread)
				if op == Write {
					r.written[e.Key] = true
				} else {
					r.Requests[e.Key]++
					r.Total++
				}
			}
			if parts[0].spread > 0 {
				e.At += time.Duration(random.Float64() * float64(parts[0].spread))
			}
			moved = moved || parts[0].spread > 0 || len(kept) > 0 && e.At < kept[len(kept)-1].At
			kept = append(kept, e)
		}
		if advance(int64(len(chunk))); len(kept) == 0 {
			continue
		}
		if moved || len(kept) < len(chunk) {
			kept = sortByTime(kept, spare)
			if err := b.spool.overwrite(at, kept); err != nil {
				return nil, err
			}
		}
		if n := len(runs); n == 0 || runs[n-1].to < at || kept[0].At < previous {
			runs = append(runs, &run{from: at, next: kept[0].At})
		}
		runs[len(runs)-1].to, previous = at+int64(len(kept)), kept[len(kept)-1].At
	}
	if r.Total > 0 {
		r.Start, r.Observed = first, last-first
		if r.Span = end - first; end == last {
			r.Span += max(r.Observed/time.Duration(max(r.Total-1, 1)), 1)
		}
	}
	return runs, nil
}

// Close frees the recording's temporary file, which the process's end also does.
func (r *Recording) Close() { r.spool.close() }

// Each passes all events to visit in time order, in batches that it must not keep or change.
func (r *Recording) Each(ctx context.Context, visit func([]Event)) error {
	buffer := make([]Event, batchEvents)
	for at := int64(0); at < r.spool.len(); {
		batch, err := r.spool.read(at, buffer)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		visit(batch)
		at += int64(len(batch))
	}
	return nil
}

// Ranked returns the keys that were requested, the hottest first.
func (r *Recording) Ranked() (keys []uint32) {
	for key, requests := range r.Requests {
		if requests > 0 {
			keys = append(keys, uint32(key))
		}
	}
	slices.SortFunc(keys, func(a, b uint32) int {
		if order := cmp.Compare(r.Requests[b], r.Requests[a]); order != 0 {
			return order
		}
		// By name, so that the order of lines changes nothing.
		return cmp.Or(bytes.Compare(r.Keys.Name(a), r.Keys.Name(b)), cmp.Compare(a, b))
	})
	return keys
}
