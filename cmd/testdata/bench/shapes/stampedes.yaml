duration: 5m
runs: 1
workload: {rate: 20k/s, keys: 100, zipf: 1, ttl: 1s, latency: 500ms}
strategies: [naive]
