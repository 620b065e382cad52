package loadtest

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stampede/stampede/loadtest/endpoint"
	"github.com/stampede/stampede/loadtest/store"
)

func urlOf(t testing.TB, raw string) *endpoint.URL {
	t.Helper()
	u, err := endpoint.ParseURL(raw)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func storeAt(t testing.TB, raw string) store.Address {
	t.Helper()
	address, err := store.Parse(raw)
	if err != nil {
		t.Fatal(err)
	}
	return address
}

const minute = "duration: 60s\nworkload: {rate: 2000/s, ttl: 10s, latency: 100ms}"

func TestWhatCannotRunLiveIsRefusedByName(t *testing.T) {
	keyed, ranked := urlOf(t, "http://localhost/{key}"), urlOf(t, "http://localhost/{rank}")
	target := Options{Target: keyed, Origin: "127.0.0.1:9000"}
	for _, c := range []struct {
		want    string
		options Options
		sets    []string
	}{
		{"workload.rate", Options{}, []string{"workload.rate=1M/s"}},
		{"workload.rate", Options{}, []string{"events=[{at: 1s, for: 1s, rate: 200x}]"}},
		{"duration", Options{}, []string{"duration=2d"}},
		{"workload.keys", Options{}, []string{"workload.keys=600000", "instances=2", "cache=local"}},
		{"burst: 6000", target, []string{"events=[{at: 1s, burst: 3000}, {at: 1s, burst: 3000}]"}},
		{"workload.users", Options{MaxInFlight: 5}, []string{"workload={users: 6, think: 1s, ttl: 1s, latency: 1s}"}},
		{"errors 100% at 1s", Options{Backend: keyed}, []string{"events=[{at: 1s, errors: 100%}]"}},
		{"latency 2x", Options{Target: keyed}, []string{"events=[{at: 1s, latency: 2x}]"}},
		{"crash 1", target, []string{"events=[{at: 1s, crash: 1}]"}},
		{"deploy 100%", target, []string{"events=[{at: 1s, deploy: 100%}]"}},
		{"cache down", target, []string{"events=[{at: 1s, cache: down}]"}},
		{"on_write", target, []string{"workload.writes=1/s"}},
		{"start: filled", target, []string{"workload.keys=200000", "start=filled"}},
		{"flush 100%", Options{Target: ranked}, []string{"events=[{at: 1s, flush: 100%}]"}},
		{"add {key}", Options{Target: urlOf(t, "http://localhost/")}, []string{"workload.keys=2"}},
		{"several classes", Options{Target: ranked}, []string{"workload=[{name: a, rate: 1, ttl: 1s, latency: 1s}, {name: b, rate: 1, ttl: 1s, latency: 1s}]"}},
		{"--backend", Options{Target: ranked, Origin: target.Origin, Backend: ranked}, nil},
	} {
		_, err := tryPlan(minute, c.options, c.sets...)
		if _, refused := errors.AsType[*Refusal](err); !refused || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want a refusal of %s", c.sets, err, c.want)
		}
	}
}

func TestThePlanSaysHowLongItTakes(t *testing.T) {
	redis, backend := storeAt(t, "redis://:secret@localhost"), urlOf(t, "http://me:secret@localhost/{key}")
	for want, options := range map[string]Options{
		"Testing 10 strategies side by side on memory, at up to 20k/s. This takes about 60 s.":                              {},
		"Testing 10 strategies on memory, 4 at a time, at up to 8k/s. This takes about 180 s.":                              {Parallel: 4},
		"Testing 10 strategies on redis://localhost, 2 at a time, at up to 4k/s. This takes about 5 min.":                   {Store: redis},
		"Testing 10 strategies on memory, 1 at a time, at up to 2k/s, loading from http://localhost. This takes about 10 m": {Backend: backend},
		"Testing the target http://localhost from a cold start, at up to 2k/s. This takes about 60 s.":                      {Target: backend},
	} {
		if got := planOf(t, minute, options).String(); !strings.HasPrefix(got, want) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestTheBandHoldsOneMoreRunAndLittleElse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{leastRuns, mostRuns} {
		const tries = 5000
		outside, caught := 0, 0
		for range tries {
			runs := make([]float64, n)
			for i := range runs {
				runs[i] = 100 + 10*random.NormFloat64()
			}
			low, high := band(runs, 0)
			if next := 100 + 10*random.NormFloat64(); next < low || next > high {
				outside++
			}
			if high < 300 {
				caught++
			}
		}
		if outside > 2*tries*(1-coverage) || caught < 0.98*tries {
			t.Errorf("%d runs: %d fell outside, and %d bands would catch a tripling", n, outside, caught)
		}
	}
	never := math.Inf(1)
	for _, c := range [][4]float64{{1, 1, 0.95, 1.05}, {0, 0, 0, 0}, {never, never, never, never}, {10, never, 9.5, never}, {20, math.NaN(), 19, 21}} {
		if low, high := band(c[:2], 0); low != c[2] || high != c[3] {
			t.Errorf("%v: got %v to %v", c, low, high)
		}
	}
}
