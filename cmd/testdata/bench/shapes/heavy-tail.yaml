duration: 10m
runs: 1
workload: {rate: 50k/s, keys: 10000, zipf: 1, ttl: 20s, latency: {p50: 100ms, p99: 10s}}
strategies: [standard]
