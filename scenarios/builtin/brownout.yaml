# Slower loads mean more duplicates, and duplicates make loads slower still. With
# no lock the queue grows past the timeout, no load fills the cache, and errors go
# on after the backend is well again. One load per key stays within capacity.
name: brownout
description: Loads turn ten times slower, and duplicate loads swamp the backend.
duration: 5m
runs: 3
workload:
  rate: 2000/s
  keys: 500
  ttl: 60s
  latency: {p50: 100ms, p99: 300ms, max: 1s}
backend:
  capacity: 32
  timeout: 5s
  queue: 2000
events:
  - {at: 1m, for: 1m, latency: 10x}
strategies:
  - naive
  - xfetch
  - singleflight
  - standard
  - layered
