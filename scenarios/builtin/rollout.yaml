name: rollout
description: One mechanism added at a time, and what each step buys.
duration: 6m
runs: 5
start: filled
workload:
  rate: 5000/s
  keys: 1000
  zipf: 0.8
  ttl: 60s
  latency: {p50: 200ms, p99: 1s, max: 3s}
events:
  - {at: 240s, for: 10s, errors: 100%}
strategies:
  - naive
  - {name: +window, use: fixed-window, refresh_at: 50s, ttl: 70s}
  - {name: +singleflight, use: fixed-window+singleflight, refresh_at: 50s, ttl: 70s}
  - {name: +limit, use: fixed-window+singleflight+global-limit, refresh_at: 50s, ttl: 70s}
  - {name: +jitter, use: fixed-window+singleflight+global-limit, refresh_at: [40s, 55s], ttl: 70s}
  - {name: +backoff, use: fixed-window+singleflight+global-limit, refresh_at: [40s, 55s], ttl: 70s, backoff: [1s, 4s]}
