# The dashboard, three panels to a row. A query's key is its legend; OURS selects the workers.
panels:
  - title: Delay to first attempt, healthy endpoints
    unit: s
    queries:
      p50: histogram_quantile(0.5, sum by (le) (rate(hooklane_first_attempt_delay_seconds_bucket{OURS,lane="clear"}[$__rate_interval])))
      p99: histogram_quantile(0.99, sum by (le) (rate(hooklane_first_attempt_delay_seconds_bucket{OURS,lane="clear"}[$__rate_interval])))
  - title: Consumer lag
    unit: short
    queries:
      "{{topic}}": sum by (topic) (hooklane_consumer_lag{OURS})
  - title: Time without progress
    unit: s
    queries:
      "{{topic}}": max by (topic) (hooklane_consumer_stalled_seconds{OURS})
      Kafka silent: max(hooklane_kafka_silent_seconds{OURS})

  - title: Events
    unit: ops
    queries:
      "{{outcome}}": sum by (outcome) (rate(hooklane_events_total{OURS}[$__rate_interval]))
  - title: Attempts
    unit: ops
    queries:
      "{{outcome}}": sum by (outcome) (rate(hooklane_attempts_total{OURS}[$__rate_interval]))
  - title: Dead letters
    unit: ops
    queries:
      "{{reason}}": sum by (reason) (rate(hooklane_dead_letters_total{OURS}[$__rate_interval]))

  - title: Backlog
    unit: short
    queries:
      "{{pod}}": sum by (pod) (hooklane_backlog{OURS})
  - title: Oldest waiting delivery
    unit: s
    queries:
      oldest: max(hooklane_oldest_waiting_seconds{OURS})
  - title: Lanes in trouble
    unit: short
    queries:
      "{{state}}": sum by (state) (hooklane_breakers{OURS,state!="closed"})
      paused: sum(hooklane_paused_lanes{OURS})

  - title: Requests and sockets
    unit: short
    queries:
      in flight: sum(hooklane_slots_in_use{OURS})
      in flight, slow lanes: sum(hooklane_slow_slots_in_use{OURS})
      sockets: sum(hooklane_open_sockets{OURS})
  - title: Checkpoint time, p99
    unit: s
    queries:
      "{{pod}}": histogram_quantile(0.99, sum by (le, pod) (rate(hooklane_checkpoint_seconds_bucket{OURS}[$__rate_interval])))
  - title: API answers
    unit: reqps
    queries:
      "{{status}}": sum by (status) (rate(hooklane_api_requests_total{OURS,route!~"get_(health|readiness|metrics)"}[$__rate_interval]))

  - title: Lane partitions
    unit: short
    queries:
      "{{pod}}": sum by (pod) (hooklane_partitions{OURS,topic="lanes"})
  - title: CPU, of one core
    unit: percentunit
    queries:
      "{{pod}}": sum by (pod) (rate(process_cpu_seconds_total{OURS}[$__rate_interval]))
  - title: Memory
    unit: bytes
    queries:
      "{{pod}}": sum by (pod) (process_resident_memory_bytes{OURS})
