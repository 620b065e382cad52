name: deploy
description: A rolling restart empties local caches, unless each is warmed first.
duration: 5m
runs: 5
instances: 10
cache: local
workload:
  rate: 10k/s
  keys: 2000
  zipf: 1.2
  ttl: 10m
  latency: 100ms
events:
  - {at: 1m, for: 2m, deploy: 100%}
strategies:
  - naive
  - singleflight
  - singleflight+warming
