duration: 3m
workload: {rate: 3000/s, keys: 10000, ttl: 60s, latency: {p50: 50ms, p99: 300ms, max: 1s}}
backend: {capacity: 40}
events: [{at: 60s, flush: 100%}]
strategies: [singleflight, standard, layered]
require: [peak_concurrency <= 40, wait_p999 <= 3s]
