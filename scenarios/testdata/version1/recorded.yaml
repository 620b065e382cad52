# The keys of version 1 that read files. Add to it, but change nothing.
start: cold
runs: 1
workload:
  - name: table
    trace:
      file: requests.csv
      kind: requests
      columns: [ts, site, path, verb, result, took, life]
      time_field: ts
      key_field: path
      host_field: site
      op_field: verb
      cache_field: result
      latency_field: took
      ttl_field: life
      count_field: none
      time_unit: s
      stamp: start
      spread: 0s
      drop_query: true
      sets: write
      from: 0s
      to: 1m
      match: "*"
      scale: 1x
      speed: 1x
    ttl: 1m
    latency: {file: histogram.prom, metric: load_seconds, labels: {job: shop}, max: 1s}
  - name: series
    rate: {file: rates.csv, column: hits, values: count, dates: dmy, decimal: comma}
    ttl: 1s
    latency: {file: access.log, log_format: $msec $request_uri $upstream_response_time, unit: s}
strategies: [naive]
