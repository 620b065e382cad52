duration: 1d
runs: 1
workload: {rate: {file: ../rates.csv, values: rate}, keys: 1000, ttl: 60s, latency: 50ms}
strategies: [standard]
