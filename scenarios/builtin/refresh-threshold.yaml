# Refreshing at 80% of a 60 s lifetime leaves 12 s for a read to come and its load
# to finish; 95% leaves 3 s. The earlier threshold takes about a fifth more loads,
# and has less than a tenth of the hard misses.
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
