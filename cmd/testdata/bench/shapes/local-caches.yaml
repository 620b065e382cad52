duration: 2m
runs: 1
instances: 1000
cache: local
workload: {rate: 200k/s, keys: 1000, zipf: 1, ttl: 60s, latency: 50ms}
strategies: [standard]
