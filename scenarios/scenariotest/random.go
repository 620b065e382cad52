// Package scenariotest writes random scenarios, for the tests of both engines.
package scenariotest

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/stampede/stampede/scenarios"
)

// Random returns the nth of an endless list of valid scenarios, each with one strategy.
func Random(n int) (source string) {
	d := dice{rand.New(rand.NewPCG(uint64(n), 0))}
	for {
		// Some combinations, such as a fleet lock on local caches, are refused.
		source = d.scenario()
		if document, err := scenarios.Read("random.yaml", strings.NewReader(source)); err == nil {
			if _, err := document.Build(); err == nil {
				return source
			}
		}
	}
}

// dice writes random scenarios that use every key, event and setting.
type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// maybe writes "key: value, " with one of the values, at the given chance.
func (d dice) maybe(chance float64, key string, values ...string) string {
	if d.Float64() >= chance {
		return ""
	}
	return key + ": " + d.pick(values...) + ", "
}

// with writes the dependent keys only if the one that they need was written.
func with(needed string, dependents ...string) string {
	if needed == "" {
		return ""
	}
	return needed + strings.Join(dependents, "")
}

func (d dice) class(name string) string {
	traffic := "rate: " + d.pick("150/s", "400/s", "1000/s",
		"[{at: 0s, rate: 100/s}, {at: 8s, rate: 800/s, ramp: true}, {at: 14s, rate: 300/s}]",
		"{daily: [50/s, 600/s], period: 7s}") + ", " + d.maybe(0.05, "arrivals", "even")
	if d.IntN(15) == 0 {
		traffic = "users: 20, think: 50ms, "
	}
	return fmt.Sprintf("{name: %s, %s%s%s%sttl: %s, latency: %s}", name, traffic,
		d.maybe(0.6, "keys", "3", "20", "300"), d.maybe(0.5, "zipf", "0", "0.7", "1.4"),
		with(d.maybe(0.25, "writes", "0.5/s", "5/s"), d.maybe(0.5, "on_write", "ignore")),
		d.pick("500ms", "2s", "5s"),
		d.pick("30ms", "250ms", "{p50: 50ms, p99: 600ms, max: 1s}", "{exponential: 100ms}", "{uniform: [0s, 400ms]}",
			"[{weight: 9, latency: 20ms}, {weight: 1, latency: 700ms}]"))
}

func (d dice) event() string {
	at := fmt.Sprintf("at: %dms, ", 3000+d.IntN(9000))
	lasts := d.pick("for: 1s, ", "for: 4s, ")
	return "{" + at + d.pick(
		"burst: 50", "flush: 100%", "flush: 40%, class: a", "flush: 100%, planned: true", "crash: 1", "crash: 100%",
		lasts+"rate: 3x", lasts+"rate: 0x", lasts+"latency: 5x", lasts+"errors: 100%", lasts+"errors: 50%, class: a",
		lasts+"deploy: 100%", lasts+"cache: down") + "}"
}

func (d dice) policy() string {
	refresh := d.pick("", "", "refresh: window, refresh_at: 70%, ", "refresh: window, refresh_at: [40%, 90%], ", "refresh: linear, refresh_at: 50%, ",
		"refresh: xfetch, ", "refresh: xfetch, beta: 4, ", "refresh: curve, curve: [[50%, 0%], [80%, 1%], [100%, 30%]], ", "refresh: periodic, refresh_at: 60%, ")
	missLock := d.maybe(0.65, "miss_lock", "instance", "instance", "fleet", "cache")
	return d.maybe(0.15, "ttl", "3s") + d.maybe(0.3, "jitter", "20%", "[-30%, 30%]") + d.maybe(0.1, "align", "1s") +
		d.maybe(0.25, "stale_if_error", "1s", "forever") +
		with(refresh+d.maybe(0.25, "grace", "20%", "2s"), d.maybe(0.3, "refresh_mode", "inline"),
			d.maybe(0.15, "on_refresh_error", "delete", "fail"), d.maybe(0.35, "backoff", "[200ms, 2s]")) +
		d.maybe(0.6, "refresh_lock", "instance", "instance", "fleet", "cache") +
		with(missLock, d.maybe(0.12, "lock_expired", "false"), d.maybe(0.15, "lease", "100ms", "2s"), d.maybe(0.15, "poll", "70ms"),
			with(d.maybe(0.15, "wait_timeout", "120ms"), d.maybe(0.7, "on_wait_timeout", "bypass", "fail")), d.maybe(0.2, "on_load_error", "retry")) +
		with(d.maybe(0.3, "limit", "1", "4", "auto"), d.maybe(0.4, "limit_scope", "fleet"), d.maybe(0.5, "when_full", "fail", "load")) +
		d.maybe(0.1, "error_ttl", "300ms") + d.maybe(0.1, "load_timeout", "300ms") + d.maybe(0.1, "on_miss", "fail", "degrade") +
		d.maybe(0.15, "on_invalidate", "discard") + with(d.maybe(0.15, "warm", "30%", "100%"), d.maybe(0.5, "warm_concurrency", "2"))
}

func (d dice) scenario() string {
	classes := []string{d.class("a")}
	if d.IntN(4) == 0 {
		classes = append(classes, d.class("b"))
	}
	var events []string
	for range d.IntN(4) {
		events = append(events, d.event())
	}
	return fmt.Sprintf("{duration: 20s, seed: %d, start: %s, %s%s\nworkload: [%s],\nbackend: {%s},\nclients: {%s},\nevents: [%s],\nstrategies: [{name: random, %s%s}]}",
		d.IntN(1000), d.pick("steady", "steady", "filled", "cold"), d.maybe(0.5, "instances", "2", "12"), d.maybe(0.2, "cache", "local"),
		strings.Join(classes, ", "),
		with(d.maybe(0.35, "capacity", "3", "30"), d.maybe(0.4, "overload", "share"), d.maybe(0.4, "queue", "0", "20"))+
			d.maybe(0.2, "timeout", "500ms")+d.maybe(0.3, "cancel", "true")+d.maybe(0.25, "errors", "5%", "30%"),
		d.maybe(0.12, "timeout", "150ms", "1s")+with(d.maybe(0.15, "retries", "2"), d.maybe(0.5, "retry_delay", "100ms")),
		strings.Join(events, ", "), d.policy(), d.maybe(0.1, "classes", "{a: {jitter: 50%}}"))
}
