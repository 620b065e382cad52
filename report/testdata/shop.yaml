name: shop
description: Two classes, an outage and requirements.
duration: 3m
runs: 3
instances: 4
backend: {capacity: 64, timeout: 2s}
workload:
  - {name: pages, rate: 400/s, keys: 20, ttl: 30s, latency: 200ms}
  - {name: stock, rate: 100/s, keys: 10, ttl: 5s, latency: 50ms, writes: 0.2/s}
events:
  - {at: 60s, for: 20s, errors: 100%}
strategies:
  - naive
  - lease
  - {name: proposed, use: standard, stale_if_error: 60s, classes: {stock: {refresh_at: 50%}}}
require:
  - errors < 1%
  - stock.data_age_max <= 30s
