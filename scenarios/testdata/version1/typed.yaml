# With recorded.yaml, every key of version 1 of the format. Later builds must go on
# opening this, so add to it but change nothing.
$schema: stampede.schema.json
version: 1
name: everything
description: Every key of the format.
duration: 1m
seed: 7
runs: 2
instances: 3
cache: shared
start: filled
workload:
  - name: pages
    rate: 200/s
    arrivals: poisson
    keys: 50
    zipf: 0.9
    ttl: 10s
    latency: {p50: 20ms, p90: 50ms, p99: 200ms, p999: 500ms, max: 1s}
    writes: 1/s
    on_write: invalidate
  - name: staged
    rate: [{at: 0s, rate: 10/s}, {at: 20s, rate: 1200/min, ramp: true}]
    arrivals: even
    ttl: 5s
    latency: {exponential: 30ms, max: 1s}
  - name: waves
    rate: {daily: [5/s, 15/s], period: 30s, peak_at: 10s}
    ttl: 5s
    latency:
      mix:
        - {weight: 90%, latency: 10ms}
        - {weight: 10%, latency: {uniform: [100ms, 300ms]}}
  - name: people
    users: 5
    think: 200ms
    ttl: 5s
    latency: 10ms
backend: {capacity: 8, overload: queue, queue: 100, timeout: 2s, cancel: true, errors: 1%}
clients: {timeout: 3s, retries: 1, retry_delay: 100ms}
events:
  - {at: 5s, burst: 20, class: pages}
  - {at: 10s, flush: 50%, planned: true}
  - {at: 15s, for: 5s, rate: 2x, latency: 3x, errors: 10%}
  - {at: 25s, crash: 1}
  - {at: 30s, for: 10s, deploy: 100%}
  - {at: 45s, for: 2s, cache: down}
strategies:
  - naive
  - xfetch+singleflight
  - name: all-at-once
    use: standard
    ttl: 12s
    jitter: [-10%, 10%]
    align: 1s
    grace: 2s
    stale_if_error: forever
    refresh: linear
    refresh_at: [60%, 80%]
    refresh_mode: inline
    refresh_lock: fleet
    miss_lock: cache
    lock_expired: true
    lease: 2s
    poll: 50ms
    wait_timeout: 1s
    on_wait_timeout: bypass
    on_load_error: retry
    on_refresh_error: keep
    backoff: [100ms, 2s]
    error_ttl: 100ms
    load_timeout: 1s
    limit: 6
    limit_scope: fleet
    when_full: wait
    on_miss: load
    on_invalidate: discard
    warm: 20%
    warm_concurrency: 2
    classes:
      people: {ttl: 3s}
  - {name: curved, refresh: curve, curve: [[80%, 0%], [100%, 50%]]}
policy: {beta: 2}
require:
  - peak_concurrency <= 200
  - pages.hard_misses < 90%
  - {class: people, require: wait_max <= 3s}
