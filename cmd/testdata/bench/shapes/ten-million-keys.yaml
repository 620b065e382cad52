duration: 2m
runs: 1
workload: {rate: 200k/s, keys: 10M, zipf: 1, ttl: 60s, latency: {p50: 50ms, p99: 200ms}}
strategies: [standard]
