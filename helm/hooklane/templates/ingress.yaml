{{- if .Values.ingress.enabled }}
{{ include "hooklane.ingress" (dict
  "root" .
  "component" "worker"
  "name" (include "hooklane.name" .)
  "ingress" .Values.ingress) }}
{{- end }}
