duration: 1h
runs: 1
workload: {rate: 1M/s, keys: 100000, zipf: 1, ttl: 60s, latency: {p50: 50ms, p99: 200ms}}
strategies: [xfetch]
