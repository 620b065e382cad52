# Read the strategies in pairs: a mistake, then its fix. Each shows in one metric.
#   1  the TTL is the whole policy          hard_misses
#   2  every eligible read refreshes        duplicate_loads
#   3  a lock per key, but no limit on all  peak_concurrency
#   4  a failed refresh is retried at once  load_failures
#   5  every entry has the same lifetime    peak_concurrency
#   6  stale values have no age limit       data_age_max
name: mistakes
description: Six common mistakes, each beside its fix.
duration: 4m
runs: 5
start: filled
workload:
  - {name: catalog, rate: 2000/s, keys: 1000, zipf: 1.2, ttl: 60s, latency: 200ms}
  - {name: prices, rate: 500/s, keys: 10, ttl: 60s, latency: 200ms}
events:
  - {at: 45s, for: 10s, errors: 100%, class: prices}
strategies:
  - {name: 1-ttl-only, use: singleflight}
  - {name: 1-refresh-early, use: fixed-window+singleflight}
  - {name: 2-all-refresh, use: fixed-window}
  - {name: 2-one-refreshes, use: fixed-window+singleflight}
  - {name: 3-no-limit, use: fixed-window+singleflight}
  - {name: 3-limit, use: fixed-window+singleflight, limit: 32}
  - {name: 4-retry-at-once, use: fixed-window+singleflight}
  - {name: 4-back-off, use: fixed-window+singleflight, backoff: [1s, 4s]}
  - {name: 5-same-lifetime, use: fixed-window+singleflight}
  - {name: 5-jitter, use: fixed-window+singleflight, jitter: [-40%, 0%]}
  - {name: 6-stale-for-ever, use: singleflight, grace: forever}
  - {name: 6-stale-bounded, use: singleflight, grace: 10s}
