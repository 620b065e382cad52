# 5,000 keys are stored together and expire in waves. Jitter of 10% spreads the
# first wave over 6 s, and 50% over 30 s. Jitter that lengthens lifetimes serves
# values older than the TTL; jitter that shortens them pays in loads instead.
name: jitter-size
description: More jitter flattens the waves of expiry, and serves older values.
duration: 5m
runs: 5
start: filled
workload:
  rate: 10k/s
  keys: 5000
  zipf: 0
  ttl: 60s
  latency: 100ms
strategies:
  - naive
  - {name: jitter-10%, jitter: 10%}
  - {name: jitter-50%, jitter: 50%}
  - {name: jitter-50%-earlier, jitter: [-50%, 0%]}
