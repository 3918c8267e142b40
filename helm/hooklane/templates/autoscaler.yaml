{{- with .Values.autoscaling }}
{{- if .enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "hooklane.metadata" (list $ "worker" (include "hooklane.name" $)) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ include "hooklane.name" $ }}}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Pods
      pods:
        metric: {name: {{ quote .lagMetric }}}
        target: {type: AverageValue, averageValue: {{ int64 .lagPerWorker | quote }}}
    # Workers that keep up have no lag, however busy. This stops them from being taken away.
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .cpuPercent }}}
  # Each step moves partitions, which itself causes lag for a while.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 120
      policies: [{type: Pods, value: 2, periodSeconds: 300}]
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies: [{type: Pods, value: 1, periodSeconds: 600}]
{{- end }}
{{- end }}
