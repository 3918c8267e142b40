{{- include "hooklane.checkValues" . -}}
{{ include "hooklane.servers" (dict
  "root" .
  "component" "worker"
  "name" (include "hooklane.name" .)
  "command" (list "hooklane" "worker")
  "env" (include "hooklane.workerSettings" .)
  "replicas" (ternary "" (toString .Values.replicas) .Values.autoscaling.enabled)
  "own" .Values) }}
