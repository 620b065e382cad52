duration: 1m
runs: 1
workload: {rate: 50k/s, keys: 1M, zipf: 0.6, ttl: 1s, latency: 20ms}
strategies: [singleflight]
