name: long-tail
description: Early refresh saves the hot keys; rarely read ones miss all the same.
duration: 5m
runs: 5
workload:
  - {name: hot, rate: 2000/s, keys: 20, zipf: 0, ttl: 60s, latency: 200ms}
  - {name: tail, rate: 200/s, keys: 20k, zipf: 0, ttl: 60s, latency: 200ms}
strategies:
  - naive
  - singleflight
  - xfetch+singleflight
  - fixed-window+singleflight
  - {name: timer, use: singleflight, refresh: periodic, refresh_at: 80%}
