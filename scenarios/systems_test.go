package scenarios_test

import (
	"testing"

	m "github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/strategies"
)

// The expected counts follow from each product's source, for ten readers at once.
func TestRealCachesUnderABurst(t *testing.T) {
	const source = "duration: 5m\nruns: 1\nstart: filled\nworkload: {rate: 0/s, ttl: 100s, latency: 100ms}"
	type counts struct{ loads, errors float64 }
	situations := [...]struct{ name, events string }{
		{"absent", "[{at: 1s, flush: 100%}, {at: 1s, burst: 10}]"},
		{"absent and failing", "[{at: 1s, flush: 100%, errors: 100%}, {at: 1s, burst: 10}]"},
		{"just expired and failing", "[{at: 1s, errors: 100%}, {at: 102s, burst: 10}]"},
		{"due twice and failing", "[{at: 1s, errors: 100%}, {at: 90s, burst: 10}, {at: 95s, burst: 10}]"},
	}
	expected := map[string][len(situations)]counts{
		"nginx":           {{10, 0}, {10, 10}, {10, 10}, {0, 0}},
		"nginx-lock":      {{1, 0}, {10, 10}, {10, 10}, {0, 0}},
		"nginx-updating":  {{1, 0}, {10, 10}, {1, 1}, {0, 0}},
		"varnish":         {{1, 0}, {1, 10}, {1, 0}, {0, 0}},
		"caffeine":        {{1, 0}, {10, 10}, {10, 10}, {2, 0}},
		"otter":           {{1, 0}, {1, 10}, {1, 10}, {2, 0}},
		"sturdyc":         {{1, 0}, {1, 10}, {1, 10}, {2, 0}},
		"rails":           {{10, 0}, {10, 10}, {1, 1}, {0, 0}},
		"laravel":         {{10, 0}, {10, 10}, {10, 10}, {2, 0}},
		"symfony":         {{1, 0}, {10, 10}, {10, 10}, {0, 0}},
		"fusioncache":     {{1, 0}, {10, 10}, {10, 10}, {1, 0}},
		"hybridcache":     {{1, 0}, {1, 10}, {1, 10}, {0, 0}},
		"dogpile":         {{1, 0}, {10, 10}, {1, 1}, {0, 0}},
		"memcached-lease": {{1, 0}, {10, 10}, {10, 10}, {1, 0}},
	}
	for _, named := range strategies.All() {
		if named.System == nil {
			continue
		}
		for i, situation := range situations {
			o := simulate(t, source, "strategies="+named.Name, "events="+situation.events)
			equal(t, named.Name+", "+situation.name, counts{o.mean(named.Name, m.Loads), o.mean(named.Name, m.Errors)}, expected[named.Name][i])
		}
	}
}
