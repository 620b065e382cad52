name: hot-writes
description: Writes keep invalidating a hot key, so no TTL or early refresh helps.
duration: 5m
instances: 20
workload:
  rate: 1000/s
  ttl: 10m
  latency: 200ms
  writes: 0.5/s
strategies:
  - naive
  - xfetch
  - singleflight
  - lease
  - {name: lease+discard, use: lease, on_invalidate: discard}
