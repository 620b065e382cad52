package fit

import (
	"math"
	"sort"

	"github.com/stampede/stampede/internal/units"
	"github.com/stampede/stampede/workload"
)

// class is a run of keys, by rank, that follows one Zipf law.
type class struct {
	workload.Popularity
	// seen is how many of its keys the trace holds, and share their part of all requests.
	seen  int
	share float64
}

// divideKeys fits one law to the request counts, which fall, or two if a few keys
// stand too far above the rest. Those are the keys that stampede, so their rates must be right.
func divideKeys(counts []int64) []class {
	const (
		mostHotKeys = 10
		// A hot key has this share of all requests, and this multiple of the next key's.
		hotShare, hotLead = 0.02, 1.5
		goodEnough        = 0.25
	)
	total := sum(counts)
	best := []class{fitClass(counts, total)}
	bestMisfit := misfit(best, counts, total)
	for hot := 1; hot <= mostHotKeys && hot < len(counts) && bestMisfit > goodEnough; hot++ {
		if last := float64(counts[hot-1]); last < hotShare*float64(total) || last < hotLead*float64(counts[hot]) {
			continue
		}
		divided := []class{fitClass(counts[:hot], total), fitClass(counts[hot:], total)}
		if m := misfit(divided, counts, total); m < bestMisfit-goodEnough/2 {
			best, bestMisfit = divided, m
		}
	}
	return best
}

func sum(counts []int64) (total int64) {
	for _, count := range counts {
		total += count
	}
	return total
}

// misfit is the worst error in the hottest keys' counts that chance does not
// explain, as the logarithm of a ratio.
func misfit(classes []class, counts []int64, total int64) (worst float64) {
	const hottest, sigmas = 20, 3
	for _, c := range classes {
		for rank, count := range counts[:min(c.seen, hottest)] {
			expected := c.Share(rank) * c.share * float64(total)
			worst = max(worst, math.Abs(math.Log(float64(count)/expected))-sigmas/math.Sqrt(min(float64(count), expected)))
		}
		counts = counts[c.seen:]
	}
	return worst
}

// fitClass finds the law under which distinct keys pile up with requests as they
// do in the trace. That curve is what decides misses. Unlike a line through the
// sorted counts, it is not bent by the luck of rare keys or by those never seen.
func fitClass(counts []int64, total int64) class {
	const steepest = 4
	requests := float64(sum(counts))
	c := class{Popularity: workload.Zipf(1, 0), seen: len(counts), share: requests / float64(total)}
	if c.seen == 1 {
		return c
	}
	var sizes, distinct []float64
	for size := requests; size >= min(requests/4, 2); size /= 2 {
		sizes, distinct = append(sizes, size), append(distinct, distinctInSample(counts, size/requests))
	}
	exponent := minimize(0, steepest, func(exponent float64) (squares float64) {
		law := lawWith(exponent, c.seen, requests)
		for i, size := range sizes {
			squares += math.Pow(math.Log(expectedDistinct(law, size)/distinct[i]), 2)
		}
		return squares
	})
	// Near 0 the exponent hardly changes the counts, so chance alone would give it a size.
	if exponent < 0.2 && couldBeUniform(counts, lawWith(0, c.seen, requests).Keys) {
		exponent = 0
	}
	c.Popularity = lawWith(math.Round(exponent*100)/100, c.seen, requests)
	if c.Keys > c.seen {
		c.Popularity = workload.Zipf(max(c.seen, int(units.Round(float64(c.Keys), 3))), c.Exponent)
	}
	return c
}

// couldBeUniform tests the pairs of requests that share a key against those of equally popular keys.
func couldBeUniform(counts []int64, keys int) bool {
	pairs, requests := 0.0, float64(sum(counts))
	for _, count := range counts {
		pairs += float64(count) * float64(count-1) / 2
	}
	expected := requests * (requests - 1) / 2 / float64(keys)
	return pairs < expected+3*math.Sqrt(expected)
}

// distinctInSample is the mean number of keys left when each request is kept with a chance.
func distinctInSample(counts []int64, chance float64) (keys float64) {
	for len(counts) > 0 {
		alike := sort.Search(len(counts), func(i int) bool { return counts[i] < counts[0] })
		keys += float64(alike) * (1 - math.Pow(1-chance, float64(counts[0])))
		counts = counts[alike:]
	}
	return keys
}

// expectedDistinct is the mean number of keys that so many requests ask for.
func expectedDistinct(law workload.Popularity, requests float64) (keys float64) {
	for first := 0; first < law.Keys; {
		size := min(1+first/30, law.Keys-first) // keys this close in rank are alike
		middle := (law.Share(first+(size-1)/2) + law.Share(first+size/2)) / 2
		keys -= float64(size) * math.Expm1(-requests*middle)
		first += size
	}
	return keys
}

// lawWith returns the law with the fewest keys of which the requests would show as many as were seen.
func lawWith(exponent float64, seen int, requests float64) workload.Popularity {
	// The trace says little of keys far rarer than any in it, and each costs memory.
	const mostPerSeen, most = 100, 10_000_000
	unseen := sort.Search(max(min(mostPerSeen*seen, most)-seen, 0), func(unseen int) bool {
		return expectedDistinct(workload.Zipf(seen+unseen, exponent), requests) >= float64(seen)-0.5
	})
	return workload.Zipf(seen+unseen, exponent)
}

// minimize finds the lowest point of f, by ever finer grids.
func minimize(low, high float64, f func(float64) float64) (best float64) {
	const points, rounds = 10, 4
	least := math.Inf(1)
	for range rounds {
		step := (high - low) / points
		for i := range points + 1 {
			x := low + step*float64(i)
			if y := f(x); y < least {
				best, least = x, y
			}
		}
		low, high = max(best-step, low), min(best+step, high)
	}
	return best
}
