{{- define "hooklane.workerSettings" -}}
{{- $ingressUrl := ternary (printf "https://%s" .Values.ingress.host) "" .Values.ingress.enabled }}
{{- include "hooklane.settings" (dict
  "PUBLIC_URL" (coalesce .Values.publicUrl $ingressUrl (include "hooklane.serviceUrl" .))
  "ALLOW_NETWORKS" (join "," .Values.allowNetworks)) }}
# For commands run in the pod, which the ingress would turn away.
- name: HOOKLANE_URL
  value: $(HOOKLANE_ADVERTISED_URL)
{{- include "hooklane.secretSettings" (list .Values.existingSecret false "ADMIN_KEY" "MASTER_KEY") }}
{{- include "hooklane.secretSettings" (list .Values.existingSecret true "PUBLISH_KEY" "SCHEMA_REGISTRY_URL" "SMTP_URL" "EGRESS_PROXY") }}
{{- end -}}

{{- include "hooklane.checkValues" . -}}
{{ include "hooklane.servers" (dict
  "root" .
  "component" "worker"
  "name" (include "hooklane.name" .)
  "command" (list "hooklane" "worker")
  "env" (include "hooklane.workerSettings" .)
  "replicas" (ternary "" (toString .Values.replicas) .Values.autoscaling.enabled)
  "own" .Values) }}
