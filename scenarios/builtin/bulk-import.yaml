# An import stores a million keys at once, so they all come due at once. A fixed
# refresh age only moves that wave from 60 to 50 minutes, and a lock cannot help,
# because the keys differ. Drawing each key's refresh age from ten minutes cuts
# the peak about ninefold, for the same number of loads.
name: bulk-import
description: A million keys stored together all refresh together, unless spread out.
duration: 70m
runs: 1
start: filled
workload:
  rate: 20k/s
  keys: 1M
  zipf: 0
  ttl: 60m
  latency: 100ms
strategies:
  - naive
  - {name: refresh-at-50m, use: fixed-window+singleflight, refresh_at: 50m}
  - {name: refresh-45m-to-55m, use: fixed-window+singleflight, refresh_at: [45m, 55m]}
