# An order in which to add protection; each strategy keeps the steps before it.
#   +window        ends the hard misses, but many callers refresh each key
#   +singleflight  ends the duplicate loads
#   +limit         caps the wave of keys that were stored together
#   +jitter        spreads that wave, so that the limit is not reached
#   +backoff       spares the backend while it fails
name: rollout
description: One mechanism added at a time, and what each step buys.
duration: 5m
runs: 5
start: filled
workload:
  rate: 5000/s
  keys: 1000
  zipf: 0.8
  ttl: 70s
  latency: {p50: 200ms, p99: 1s, max: 3s}
events:
  - {at: 200s, for: 5s, errors: 100%}
strategies:
  - naive
  - {name: +window, use: fixed-window, refresh_at: 50s}
  - {name: +singleflight, use: fixed-window+singleflight, refresh_at: 50s}
  - {name: +limit, use: fixed-window+singleflight, refresh_at: 50s, limit: 100}
  - {name: +jitter, use: fixed-window+singleflight, refresh_at: [35s, 55s], limit: 100}
  - name: +backoff
    use: fixed-window+singleflight
    refresh_at: [35s, 55s]
    limit: 100
    backoff: [2s, 4s]
