# Half of the loads take under 100 ms, so a window of 1 s looks generous. But one
# in a hundred takes over 4 s, and whenever a refresh outlasts its window, every
# reader of that key waits. Only a window longer than the slowest load leaves no
# hard misses; it costs about a quarter more loads than singleflight alone.
name: slow-tail
description: A refresh window must fit the slowest loads, not the typical one.
duration: 1h
workload:
  rate: 2000/s
  keys: 20
  zipf: 0
  ttl: 60s
  latency: {p50: 100ms, p99: 4s, max: 10s}
strategies:
  - naive
  - singleflight
  - {name: 1s-window, use: fixed-window+singleflight, refresh_at: 59s}
  - {name: 5s-window, use: fixed-window+singleflight, refresh_at: 55s}
  - {name: 12s-window, use: fixed-window+singleflight, refresh_at: 48s}
