# Each instance keeps its own copy of the flags, and all started together. With a
# TTL, callers wait at every expiry. A timer ends the waiting, but all 200 still
# load at the same instant. A period drawn at random each time spreads them out.
name: feature-flags
description: 200 local caches reload one document on a timer, in step or spread out.
duration: 10m
instances: 200
cache: local
start: filled
workload:
  rate: 20k/s
  ttl: 60s
  latency: 200ms
strategies:
  - naive
  - singleflight
  - {name: timer, use: singleflight, refresh: periodic, refresh_at: 30s}
  - {name: jittered-timer, use: singleflight, refresh: periodic, refresh_at: [15s, 45s]}
