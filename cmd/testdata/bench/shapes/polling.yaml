duration: 10m
runs: 1
instances: 20
workload: {rate: 20k/s, keys: 100, zipf: 1, ttl: 5s, latency: 800ms}
strategies: [{name: polling, use: lease, poll: 50ms}]
