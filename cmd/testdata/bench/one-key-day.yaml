duration: 1d
runs: 1
workload: {rate: 1M/s, ttl: 60s, latency: 800ms}
strategies: [standard, singleflight]
