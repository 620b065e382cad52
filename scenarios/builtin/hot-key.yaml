# When the entry expires, every request that arrives during the 800 ms reload
# starts a load of its own: about 2,000 × 0.8 = 1,600 of them. Jitter cannot
# help one key, and a refresh window alone only moves the stampede earlier.
name: hot-key
description: One popular key with a slow load, under each defence in turn.
duration: 10m
workload:
  rate: 2000/s
  ttl: 60s
  latency: 800ms
