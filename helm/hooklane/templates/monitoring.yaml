{{- $name := include "hooklane.name" . }}
{{- $metadata := include "hooklane.metadata" (list . "worker" $name) | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "hooklane.selector" (list $ "worker") | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
{{- $options := . }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    - name: {{ $name }}
      rules:
        {{- range (tpl ($.Files.Get "files/alerts.yaml") $ | fromYaml).alerts }}
        {{- if not (has .name $options.disabled) }}
        - alert: {{ .name }}
          expr: {{ quote .expr }}
          for: {{ $options.for }}
          labels:
            severity: {{ .severity }}
            namespace: {{ quote $.Release.Namespace }}
            job: {{ $name }}
          annotations:
            summary: {{ quote .summary }}
            runbook_url: {{ printf "%s#%s" $options.runbookUrl (lower .name) | quote }}
        {{- end }}
        {{- end }}
{{- end }}
{{- end }}
