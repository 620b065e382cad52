# Edit the numbers, then run it: stampede run FILE --out review/
name: product-page
duration: 10m
instances: 4              # application processes
cache: shared             # or local: one cache in each instance

workload:
  rate: 2000/s
  keys: 1000
  zipf: 1.0               # skew: 0 is uniform, and real caches are often near 1
  ttl: 60s
  latency: {p50: 200ms, p99: 1s, max: 3s}     # of one load on an idle backend

backend:
  capacity: 64            # loads at full speed at once; more of them queue

# events:
#   - {at: 5m, flush: 100%}
#   - {at: 8m, for: 30s, errors: 100%}

strategies:               # `stampede list` has more; remove the key for the defaults
  - naive
  - singleflight
  - xfetch+singleflight
  - standard
  - {name: proposed, use: fixed-window+singleflight+global-limit, refresh_at: 45s}

require:                  # `stampede check` exits 3 unless these hold in every run
  - peak_concurrency <= 64
  - hard_misses < 0.1%    # of requests
  - data_age_max <= 75s
