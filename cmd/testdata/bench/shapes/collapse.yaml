duration: 5m
runs: 1
start: filled
workload: {rate: 20k/s, keys: 10000, zipf: 1, ttl: 10m, latency: 100ms}
backend: {capacity: 30, timeout: 1s}
events: [{at: 30s, flush: 100%}]
strategies: [naive]
