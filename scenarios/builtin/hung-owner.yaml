# Without a lock, a hung load holds up one caller, and the next refills the cache.
# With one, everybody waits for the hung owner: singleflight has the fewest loads
# and by far the worst waits. A lease or a load timeout lets another caller try.
name: hung-owner
description: One load in fifty hangs, and a lock makes every caller hang with it.
duration: 30m
workload:
  rate: 200/s
  ttl: 10s
  latency:
    - {weight: 98%, latency: 50ms}
    - {weight: 2%, latency: 30s}
strategies:
  - naive
  - singleflight
  - {name: singleflight+lease, use: singleflight, lease: 500ms}
  - {name: singleflight+timeout, use: singleflight, load_timeout: 500ms, on_load_error: retry}
