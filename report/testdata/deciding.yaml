# The version 1 sweep, tuning and headroom were saved from this file.
name: stock
duration: 2m
runs: 3
instances: 2
workload: {rate: 100/s, ttl: 10s, latency: 200ms}
strategies: [naive, xfetch]
require:
  - peak_concurrency <= 10
  - hard_misses < 1%
