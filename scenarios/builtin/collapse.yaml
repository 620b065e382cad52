# The backend can do 200 loads a second, which is plenty behind a warm cache. After
# a flush its queue outgrows the timeout, so it works only on loads that were given
# up, and the cache never refills. Singleflight is not enough, as the keys differ.
# A limit keeps loads quick enough to succeed, whether the rest wait or fail.
#
# Slack's outage of 2022 went this way. The scenario reproduces only the
# shape, not its numbers.
name: collapse
description: After a flush naive TTL never recovers; a limit that sheds load does.
duration: 3m
runs: 3
start: filled
workload:
  rate: 2000/s
  keys: 5000
  ttl: 10m
  latency: 100ms
backend:
  capacity: 20
  timeout: 1s
events:
  - {at: 30s, flush: 100%}
strategies:
  - naive
  - singleflight
  - {name: waiting-limit, use: singleflight+global-limit}
  - {name: shedding-limit, use: singleflight+global-limit, when_full: fail}
