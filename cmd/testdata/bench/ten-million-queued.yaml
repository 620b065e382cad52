duration: 10s
runs: 1
start: cold
workload: {rate: 1M/s, ttl: 1s, latency: 30s}
backend: {capacity: 1, overload: share}
strategies: [naive]
