package tune

import (
	"cmp"
	"slices"
)

// The search has two stages. Exploring judges by a few runs, and finds which
// mechanisms are worth having. Settling judges by many, which moves each finalist
// back from settings that passed by luck.

// explore tries recipes, improves the best, and then gives every other trigger
// and mechanism a fair try, with settings to suit.
func (t *tuner) explore(start *candidate) {
	best := t.switchAll(t.race(start, t.recipes()...))
	best = t.slideOthers(t.shed(t.slideTimes(best, wide)), wide)
	leaders := []*candidate{best}
	for level := range t.space.dimensions[trigger].levels {
		if level != best.point[trigger] {
			leaders = append(leaders, t.retune(best.point.with(trigger, level))...)
		}
	}
	slices.SortStableFunc(leaders, t.order)
	// Times are cheap to slide, so every leader has that before any has a full climb.
	leaders = leaders[:min(len(leaders), finalists)]
	for i, leader := range leaders {
		leaders[i] = t.slideTimes(t.stretch(leader), narrow)
	}
	slices.SortStableFunc(leaders, t.order)
	for _, leader := range leaders {
		best = t.better(best, t.climb(leader))
	}
	for before := (*candidate)(nil); best != before; {
		before = best
		best = t.climb(t.trade(best))
	}
}

// shed drops the mechanisms that only stood in for a better TTL or refresh age.
func (t *tuner) shed(c *candidate) *candidate {
	for _, dimension := range []int{jitter, staleIfError, warm} {
		if c.point[dimension] == 0 {
			continue
		}
		for _, without := range t.candidates(c.point.with(dimension, 0)) {
			c = t.better(c, t.slideTimes(without, narrow))
		}
	}
	return c
}

// stretch tries the longest TTLs with the refresh at the same age. That changes
// nothing by itself, so no slide would do it, but it leaves a refresh more time.
func (t *tuner) stretch(c *candidate) *candidate {
	for _, longer := range t.candidates(t.space.stretched(c.point)) {
		if longer != c {
			c = t.better(c, t.slide(longer, lead, narrow))
		}
	}
	return c
}

func (t *tuner) better(a, b *candidate) *candidate {
	if t.order(b, a) < 0 {
		return b
	}
	return a
}

// guarded is the cheapest policy to simulate: the widest lock there is.
func (t *tuner) guarded() point {
	return t.space.origin().with(lock, len(t.space.dimensions[lock].levels)-1)
}

// recipes are the usual combinations, from nothing to everything.
func (t *tuner) recipes() []point {
	points := []point{t.space.origin(), t.guarded()}
	everything := t.guarded()
	for _, i := range []int{limit, jitter, onInvalidate, warm, staleIfError, backoff} {
		if d := t.space.dimensions[i]; len(d.levels) > 1 && (i != limit || t.space.slotsKnown) {
			everything = everything.with(i, max(d.usual, 1))
			points = append(points, everything)
		}
	}
	if everything[limit] > 0 {
		points = append(points, t.guarded().with(limit, len(t.space.dimensions[limit].levels)-1).with(whenFull, 1))
	}
	if len(t.space.dimensions[trigger].levels) > 1 {
		for _, p := range slices.Clone(points[1:]) {
			points = append(points, p.with(trigger, 1))
		}
	}
	return points
}

// reach is how far a slide along a ladder looks at first.
type reach bool

const wide, narrow reach = true, false

// climb improves a candidate until no single change helps.
func (t *tuner) climb(c *candidate) *candidate {
	for before := (*candidate)(nil); c != before; {
		before, c = c, t.slideAll(t.switchAll(c))
	}
	return c
}

// switchAll switches mechanisms on and off while that helps.
func (t *tuner) switchAll(c *candidate) *candidate {
	for before := (*candidate)(nil); c != before; {
		before, c = c, t.race(c, t.switches(c)...)
	}
	return c
}

func (t *tuner) slideAll(c *candidate) *candidate {
	return t.slideOthers(t.slideTimes(c, narrow), narrow)
}

// times lists the dimensions that decide how long a value lives. The TTLs go
// first, since the others are shares of them, unless a failure is not about age.
func (t *tuner) times(c *candidate) (dimensions []int) {
	for i := firstTTL; i < len(t.space.dimensions); i++ {
		dimensions = append(dimensions, i)
	}
	t.complete(c)
	if s := t.stand(c, t.depth); !s.sound() && !s.tooOld {
		return append([]int{lead, beta}, dimensions...)
	}
	return append(dimensions, lead, beta)
}

// others lists the dimensions that times leaves out.
func others() (dimensions []int) {
	for i := beta + 1; i < firstTTL; i++ {
		dimensions = append(dimensions, i)
	}
	return dimensions
}

func (t *tuner) slideTimes(c *candidate, r reach) *candidate  { return t.slideEach(c, t.times(c), r) }
func (t *tuner) slideOthers(c *candidate, r reach) *candidate { return t.slideEach(c, others(), r) }

func (t *tuner) slideEach(c *candidate, dimensions []int, r reach) *candidate {
	for _, dimension := range dimensions {
		c = t.slide(c, dimension, r)
	}
	return c
}

// switches lists the points that differ in one mechanism. For a candidate that
// fails, a mechanism is also tried at its strongest.
func (t *tuner) switches(c *candidate) (points []point) {
	p := c.point
	for i, d := range t.space.dimensions {
		if !d.optional || len(d.levels) == 1 || !t.space.matters(p, i) {
			continue
		}
		switch {
		case i == onMiss && p[i] == 0 && !t.mayThrottle && t.stand(c, t.depth).passes():
			// Not waiting for a load saves the backend nothing.
		case !d.graded:
			for level := range d.levels {
				points = append(points, p.with(i, level))
			}
		case p[i] > 0:
			points = append(points, p.with(i, 0))
		case t.stand(c, t.depth).passes():
			points = append(points, p.with(i, d.usual))
		default:
			points = append(points, p.with(i, d.usual), p.with(i, len(d.levels)-1))
		}
	}
	return points
}

// nearMiss is a violation of about a tenth, which short steps may mend.
const nearMiss = 0.1

// slide moves along one ladder in steps that double while they help and halve
// when they do not.
func (t *tuner) slide(c *candidate, dimension int, r reach) *candidate {
	const widestStart = 16
	d := t.space.dimensions[dimension]
	if !d.graded || !t.space.on(c.point, dimension) {
		return c
	}
	// A lease only has to outlast a load, and is changed only to meet a requirement.
	if t.complete(c); dimension == lease && t.stand(c, t.depth).sound() {
		return c
	}
	lowest, step, growing := 0, 1, true
	if d.optional {
		lowest = 1
	}
	if r == wide || t.stand(c, t.depth).violation > nearMiss {
		step = min(max(len(d.levels)/4, 1), widestStart)
	}
	for directions := []int{-1, 1}; step > 0; {
		from := t.levelOf(c, dimension)
		var points []point
		for _, direction := range directions {
			points = append(points, c.point.with(dimension, min(max(from+direction*step, lowest), len(d.levels)-1)))
		}
		moved := t.race(c, points...)
		if moved == c {
			step, growing = step/2, false
		} else if growing {
			step = min(2*step, len(d.levels)/2)
		}
		switch direction := cmp.Compare(t.levelOf(moved, dimension), from); {
		case moved != c && growing:
			directions = []int{direction}
		case dimension != slots && t.stand(moved, t.depth).sound():
			directions = t.downhill(moved, points, dimension)
		default:
			directions = []int{-1, 1}
		}
		c = moved
	}
	return c
}

// downhill returns the directions worth trying from a sound candidate. If a point
// just tried was clearly cheaper but unsafe, the best lies between the two.
func (t *tuner) downhill(c *candidate, tried []point, dimension int) []int {
	for _, other := range t.candidates(tried...) {
		own, held := t.stand(other, t.depth), t.stand(c, other.depth())
		if direction := cmp.Compare(t.levelOf(other, dimension), t.levelOf(c, dimension)); direction != 0 && !own.broken && !own.sound() && own.score < held.score {
			return []int{direction}
		}
	}
	return []int{-1, 1}
}

// levelOf is where a candidate stands on a ladder; a TTL may be held below its level.
func (t *tuner) levelOf(c *candidate, dimension int) int {
	if dimension >= firstTTL {
		return t.space.span(c.point, dimension-firstTTL)
	}
	return c.point[dimension]
}

// retune starts at a point, good or not, and slides its trigger. It
// returns nothing if the point cannot be tried.
func (t *tuner) retune(p point) []*candidate {
	found := t.candidates(p)
	for i := range found {
		t.complete(found[i])
		found[i] = t.slideEach(found[i], []int{lead, beta}, wide)
	}
	return found
}

// trade makes the changes that only pay together: a mechanism more or less with
// the settings that then suit, or one setting against another.
func (t *tuner) trade(best *candidate) *candidate {
	sp, p := t.space, best.point
	var diagonals []point
	for i, a := range sp.dimensions {
		for j, b := range sp.dimensions[:i] {
			if !a.graded || !b.graded || !sp.on(p, i) || !sp.on(p, j) || i >= firstTTL && j >= firstTTL {
				continue
			}
			for _, move := range [][2]int{{1, 1}, {1, -1}, {-1, 1}, {-1, -1}} {
				if x, y := p[i]+move[0], p[j]+move[1]; x > 0 && x < len(a.levels) && y > 0 && y < len(b.levels) {
					diagonals = append(diagonals, p.with(i, x).with(j, y))
				}
			}
		}
	}
	for _, other := range t.candidates(t.switches(best)...) {
		if t.complete(other); other == best || other.givenUp || t.burden(other.point) > t.burden(p) && t.stand(best, t.depth).sound() {
			continue
		}
		// An added mechanism may let other settings relax; a dropped one needs them to make up for it.
		if own := t.stand(other, t.depth); !own.passes() || own.score-t.stand(best, t.depth).score < worthRetuning {
			if tuned := t.slideAll(other); t.order(tuned, best) < 0 {
				return tuned
			}
		}
	}
	return t.race(best, diagonals...)
}

// worthRetuning is the most that a change may cost before its settings are adjusted.
const worthRetuning = 0.25
