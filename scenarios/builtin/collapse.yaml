name: collapse
description: After a flush naive TTL never recovers; a limit that sheds load does.
duration: 4m
runs: 3
start: filled
workload:
  rate: 2000/s
  keys: 5000
  ttl: 10m
  latency: 100ms
backend:
  capacity: 20
  timeout: 1s
events:
  - {at: 30s, flush: 100%}
strategies:
  - naive
  - singleflight
  - {name: shedding-limit, use: singleflight+global-limit, when_full: fail}
