# Singleflight works within one process, so each of 100 instances still loads the
# expired key once. A lock in the shared cache (lease) makes that one load in all.
# XFetch comes close, with about three, and needs no coordination.
name: fleet
description: On 100 instances, singleflight still lets 100 loads through.
duration: 10m
instances: 100
workload:
  rate: 2000/s
  ttl: 60s
  latency: 800ms
strategies:
  - naive
  - singleflight
  - standard
  - xfetch
  - lease
  - fixed-window+lease
