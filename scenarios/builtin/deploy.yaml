# Ten instances restart one by one, each with an empty cache of its own. Warming
# an instance before it takes traffic moves those loads off the callers, and runs
# them eight at a time. The hottest fifth of the keys takes away much of the peak;
# only warming them all takes away most of the misses.
name: deploy
description: A rolling restart empties local caches, unless each is warmed first.
duration: 5m
runs: 5
instances: 10
cache: local
workload:
  rate: 10k/s
  keys: 1000
  zipf: 1.2
  ttl: 1h
  latency: 100ms
events:
  - {at: 1m, for: 3m, deploy: 100%}
strategies:
  - naive
  - singleflight
  - singleflight+warming
  - {name: warm-everything, use: singleflight, warm: 100%}
