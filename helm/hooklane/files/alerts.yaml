{{- $alerts := .Values.monitoring.alerts -}}
{{- $ours := include "hooklane.series" . -}}
{{- $window := $alerts.window -}}
{{- $late := int $alerts.delaySeconds -}}
# No endpoint's own failure or slowness raises any of the critical ones.
alerts:
  - name: HooklaneDown
    severity: critical
    summary: No worker answers Prometheus.
    expr: absent(up{ {{- $ours }}} == 1)

  - name: HooklaneKafkaUnreachable
    severity: critical
    summary: A worker gets no answer from Kafka.
    expr: max by (pod) (hooklane_kafka_silent_seconds{ {{- $ours }}}) > {{ $late }}

  - name: HooklanePartitionsUnowned
    severity: critical
    summary: Some lane partitions have no worker.
    expr: sum(hooklane_partitions{ {{- $ours }},topic="lanes"}) < {{ int .Values.kafka.partitions }}

  - name: HooklanePipelineStalled
    severity: critical
    summary: A partition has records waiting and is not moving.
    expr: max by (topic) (hooklane_consumer_stalled_seconds{ {{- $ours }},topic=~"events|lanes|changes"}) > {{ $late }}

  - name: HooklaneFallingBehind
    severity: critical
    summary: Events reach a worker's lanes over {{ $late }} s after they were published.
    expr: >-
      sum by (pod) (rate(hooklane_intake_delay_seconds_sum{ {{- $ours }}}[{{ $window }}]))
      / sum by (pod) (rate(hooklane_intake_delay_seconds_count{ {{- $ours }}}[{{ $window }}])) > {{ $late }}

  - name: HooklaneRegistryDown
    severity: critical
    summary: Events are waiting for the schema registry.
    expr: max(hooklane_registry_waiting{ {{- $ours }}}) > 0

  - name: HooklaneHealthyEndpointsWait
    severity: warning
    summary: Over 1% of first attempts to healthy endpoints start more than a second late.
    expr: >-
      histogram_quantile(0.99, sum by (le) (
      rate(hooklane_first_attempt_delay_seconds_bucket{ {{- $ours }},lane="clear"}[{{ $window }}]))) > 1

  - name: HooklaneEgressFailing
    severity: warning
    summary: Nine attempts in ten get no answer, from several endpoints.
    expr: >-
      sum(rate(hooklane_attempts_total{ {{- $ours }},outcome="no_answer"}[{{ $window }}]))
      / sum(rate(hooklane_attempts_total{ {{- $ours }}}[{{ $window }}])) > 0.9
      and sum(hooklane_breakers{ {{- $ours }},state!="closed"}) >= 3

  - name: HooklaneSlowSlotsFull
    severity: warning
    summary: Slow endpoints have used up a worker's slots, and delay each other.
    expr: max by (pod) (hooklane_slow_slots_in_use{ {{- $ours }}} / hooklane_slow_slots_limit{ {{- $ours }}}) > 0.9

  - name: HooklaneWorkerNotReady
    severity: warning
    summary: A worker is down, or is still joining or restoring.
    expr: min by (pod) (hooklane_ready{ {{- $ours }}} or up{ {{- $ours }}}) == 0

  - name: HooklaneWorkerRestarting
    severity: warning
    summary: A worker has restarted three times in half an hour.
    expr: max by (pod) (changes(process_start_time_seconds{ {{- $ours }}}[30m])) >= 3

  - name: HooklaneApiFailing
    severity: warning
    summary: Over 5% of the API's answers are server errors.
    expr: >-
      sum(rate(hooklane_api_requests_total{ {{- $ours }},route!~"get_(health|readiness|metrics)",status=~"5.."}[{{ $window }}]))
      / sum(rate(hooklane_api_requests_total{ {{- $ours }},route!~"get_(health|readiness|metrics)"}[{{ $window }}])) > 0.05

  - name: HooklaneRejects
    severity: warning
    summary: A producer has sent records that cannot be used.
    expr: sum(increase(hooklane_rejects_total{ {{- $ours }}}[1h])) > 0
