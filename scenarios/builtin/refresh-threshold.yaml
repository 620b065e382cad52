name: refresh-threshold
description: Refreshing at 80% of the TTL costs more loads than 95%, and misses less.
duration: 10m
workload:
  rate: 2000/s
  keys: 1000
  ttl: 60s
  latency: {p50: 500ms, p99: 4s, max: 10s}
strategies:
  - naive
  - {name: refresh-at-80%, use: fixed-window+singleflight, refresh_at: 80%}
  - {name: refresh-at-95%, use: fixed-window+singleflight, refresh_at: 95%}
