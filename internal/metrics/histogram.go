package metrics

import (
	"math"
	"sort"
	"time"
)

const (
	// Each doubling of time has 2^7 buckets, so a bucket is under 0.8% wide.
	bucketBits = 7
	// linearSpan shifts values so that 0 and the smallest times get a bucket each.
	linearSpan  = 1 << bucketBits
	bucketShift = 52 - bucketBits
	firstBucket = (1023 + bucketBits) << bucketBits
	numBuckets  = 64 << bucketBits
)

// histogram holds a distribution of times. The libraries at hand cannot do what
// skipping needs: add a fractional weight, spread over a range, in constant time.
type histogram struct {
	weights [numBuckets]float64
	// slopes holds the changes, from bucket to bucket, in weight per nanosecond.
	slopes *[numBuckets]float64
	// zeros is weight at 0 that is kept out of least.
	zeros float64
	// total is known once it is closed.
	total, sum  float64
	least, most time.Duration
}

// bucketOf takes the exponent and leading bits of the value as a float.
func bucketOf(d time.Duration) int {
	return int((math.Float64bits(float64(d+linearSpan))>>bucketShift - firstBucket) % numBuckets)
}

func bucketStart(i int) float64 {
	return math.Float64frombits(uint64(i+firstBucket)<<bucketShift) - linearSpan
}

func (h *histogram) add(d time.Duration, weight float64) {
	h.weights[bucketOf(d)] += weight
	if h.sum += float64(d) * weight; d > h.most {
		h.most = d
	}
}

// addOne also follows the minimum, which makes a constant's percentiles exact.
func (h *histogram) addOne(d time.Duration) {
	h.add(d, 1)
	h.least = min(h.least, d)
}

// spread adds weight evenly between two times. It leaves the maximum alone,
// because the weight is only an expectation.
func (h *histogram) spread(from, to time.Duration, weight float64) {
	h.sum += (float64(from) + float64(to)) / 2 * weight
	h.least = min(h.least, from)
	first, last := bucketOf(from), bucketOf(to)
	if first == last {
		h.weights[first] += weight
		return
	}
	density := weight / float64(to-from)
	h.weights[first] += density * (bucketStart(first+1) - float64(from))
	h.weights[last] += density * (float64(to) - bucketStart(last))
	if h.slopes == nil {
		h.slopes = new([numBuckets]float64)
	}
	h.slopes[first+1] += density
	h.slopes[last] -= density
}

func (h *histogram) merge(other *histogram) {
	for i := range h.weights {
		h.weights[i] += other.weights[i]
	}
	h.zeros, h.total, h.sum = h.zeros+other.zeros, h.total+other.total, h.sum+other.sum
	h.least, h.most = min(h.least, other.least), max(h.most, other.most)
}

// close turns the weights into running totals, ready for reading. Closed
// histograms can still be merged.
func (h *histogram) close() {
	density, total, last := 0.0, 0.0, bucketOf(h.most)
	for i := range h.weights {
		if h.slopes != nil && i <= last {
			density += h.slopes[i]
			total += max(density, 0) * (bucketStart(i+1) - bucketStart(i))
		}
		total += h.weights[i]
		h.weights[i] = total
	}
	h.total = total
}

// mean is in seconds, and NaN when nothing was recorded.
func (h *histogram) mean() float64 { return h.sum / (h.total + h.zeros) / 1e9 }

// quantile is in seconds, and NaN when nothing was recorded. Rank 1 is the exact maximum.
func (h *histogram) quantile(rank float64) float64 {
	if h.total+h.zeros == 0 {
		return math.NaN()
	}
	target := rank*(h.total+h.zeros) - h.zeros
	i := sort.SearchFloat64s(h.weights[:], target)
	switch {
	case rank >= 1 || i == numBuckets:
		return h.most.Seconds()
	case i == 0:
		return 0
	}
	within := (target - h.weights[i-1]) / (h.weights[i] - h.weights[i-1])
	value := bucketStart(i) + within*(bucketStart(i+1)-bucketStart(i))
	return min(max(value, float64(h.least)), float64(h.most)) / 1e9
}
