# A write empties the key every 2 s on average, long before any TTL or refresh.
# Only locks cut the loads that follow: to one for each instance, or one in all.
# A load that a write overtakes also stores an outdated value, which is served
# until the next write unless it is discarded.
#
# Wikipedia in 2009 and Facebook's memcache paper tell of this. The scenario
# reproduces only the shape, not their numbers.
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
