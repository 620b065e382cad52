# The usual acceptance test. The entry expires at 2 s, and 100 readers come at
# that instant: naive TTL loads 100 times, singleflight once. With a longer life
# and a refresh window, nobody even waits. It is short enough for `stampede load`.
name: hundred-readers
description: 100 simultaneous readers at the instant of expiry.
duration: 3500ms
start: filled
workload:
  rate: 0/s
  ttl: 2s
  latency: 500ms
events:
  - {at: 2s, burst: 100}
strategies:
  - naive
  - singleflight
  - {name: early-refresh, use: fixed-window+singleflight, refresh_at: 1500ms, ttl: 3s}
