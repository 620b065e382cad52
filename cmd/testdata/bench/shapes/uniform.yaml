duration: 10m
runs: 1
workload: {rate: 30k/s, keys: 100000, zipf: 0, ttl: 30s, latency: 50ms}
strategies: [xfetch+singleflight]
