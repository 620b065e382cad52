duration: 10m
runs: 1
instances: 1000
workload: {rate: 50k/s, keys: 100, zipf: 1, ttl: 10s, latency: 200ms}
strategies: [singleflight]
