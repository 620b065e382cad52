duration: 10m
runs: 1
workload: {rate: 20k/s, keys: 10000, zipf: 1, ttl: 1h, latency: 20ms, writes: 5k/s}
strategies: [singleflight]
