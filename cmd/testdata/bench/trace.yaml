runs: 1
start: cold
workload: {trace: {file: trace.csv}, ttl: 60s, latency: {p50: 50ms, p99: 200ms}}
strategies: [xfetch]
