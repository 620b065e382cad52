name: mistakes
description: Six common mistakes, each beside its fix.
duration: 6m
runs: 3
start: filled
workload:
  rate: 3000/s
  keys: 500
  zipf: 0.8
  ttl: 60s
  latency: 200ms
events:
  - {at: 3m, for: 90s, errors: 100%}
strategies:
  - {name: 1-ttl-only, use: singleflight}
  - {name: 1-refresh-early, use: fixed-window+singleflight}
  - {name: 2-all-refresh, use: fixed-window}
  - {name: 2-one-refreshes, use: fixed-window+singleflight}
  - {name: 3-no-limit, use: fixed-window+singleflight}
  - {name: 3-limit, use: fixed-window+singleflight, limit: 32}
  - {name: 4-retry-at-once, use: fixed-window+singleflight, stale_if_error: 2m}
  - {name: 4-back-off, use: fixed-window+singleflight, stale_if_error: 2m, backoff: [1s, 10s]}
  - {name: 5-same-lifetime, use: fixed-window+singleflight}
  - {name: 5-jitter, use: fixed-window+singleflight, jitter: [-40%, 0%]}
  - {name: 6-stale-for-ever, use: singleflight, grace: forever}
  - {name: 6-stale-bounded, use: singleflight, grace: 15s}
