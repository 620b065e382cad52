duration: 1s
runs: 1
workload: {rate: 1M/s, keys: 1M, zipf: 0.5, ttl: 10m, latency: 50ms}
strategies: [standard]
