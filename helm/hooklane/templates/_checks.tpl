{{/* The rules that span several values. values.schema.json has the others. */}}
{{- define "hooklane.checkValues" -}}
{{- $kafka := .Values.kafka -}}
{{- $scaling := .Values.autoscaling -}}
{{- if not $kafka.brokers -}}
{{- fail "kafka.brokers is required: a list of host:port" -}}
{{- end -}}
{{- if gt (int (ternary $scaling.maxReplicas .Values.replicas $scaling.enabled)) (int $kafka.partitions) -}}
{{- fail "replicas and autoscaling.maxReplicas may not exceed kafka.partitions: further workers would own nothing" -}}
{{- end -}}
{{- if and $scaling.enabled (gt (int $scaling.minReplicas) (int $scaling.maxReplicas)) -}}
{{- fail "autoscaling.minReplicas may not exceed autoscaling.maxReplicas" -}}
{{- end -}}
{{- if ne (empty $kafka.sasl.mechanism) (empty $kafka.sasl.username) -}}
{{- fail "kafka.sasl needs both a mechanism and a username" -}}
{{- end -}}
{{- if and (not $kafka.tls.enabled) (or $kafka.tls.clientSecret .Values.authorities.kafka.secret) -}}
{{- fail "kafka.tls.enabled cannot be false with kafka.tls.clientSecret or authorities.kafka" -}}
{{- end -}}
{{- end -}}
