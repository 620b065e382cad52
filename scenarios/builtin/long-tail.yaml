# An early refresh needs a read to start it. A hot key always gets one in time;
# a key read once in 100 s seldom does, so the tail misses about as often under
# XFetch or a window as without. A timer needs no read and ends the misses, but
# triples the loads.
name: long-tail
description: Early refresh saves the hot keys; rarely read ones miss all the same.
duration: 5m
runs: 3
workload:
  - {name: hot, rate: 2000/s, keys: 20, zipf: 0, ttl: 60s, latency: 200ms}
  - {name: tail, rate: 200/s, keys: 20k, zipf: 0, ttl: 60s, latency: 200ms}
strategies:
  - naive
  - singleflight
  - xfetch+singleflight
  - fixed-window+singleflight
  - {name: timer, use: singleflight, refresh: periodic, refresh_at: 80%}
