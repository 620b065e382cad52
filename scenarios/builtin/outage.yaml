# The outage outlasts the TTL, so every entry expires during it, and locks and
# early refresh cannot prevent errors. stale_if_error answers with the old value
# instead. Adding backoff spares the failing backend about nine loads in ten.
name: outage
description: While the backend fails for 90 s, only old values keep callers answered.
duration: 5m
runs: 5
workload:
  rate: 1000/s
  keys: 200
  ttl: 60s
  latency: 100ms
events:
  - {at: 1m, for: 90s, errors: 100%}
strategies:
  - naive
  - standard
  - layered
  - {name: stale-if-error, use: standard, stale_if_error: 5m}
  - {name: stale+backoff, use: standard, stale_if_error: 5m, backoff: [1s, 10s]}
