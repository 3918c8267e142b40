{{- define "hooklane.directorSettings" -}}
{{- $director := .Values.director }}
{{- $service := printf "http://%s-director.%s.svc.%s:%v" (include "hooklane.name" .) .Release.Namespace .Values.clusterDomain .Values.port }}
{{- include "hooklane.settings" (merge (dict
  "PUBLIC_URL" (ternary (printf "https://%s" $director.ingress.host) $service $director.ingress.enabled)
  "DIRECTOR_ARTIFACTS" ($director.artifacts.url | default "/var/lib/artifacts")) $director.settings) }}
- name: HOOKLANE_DIRECTOR_URL
  value: $(HOOKLANE_ADVERTISED_URL)
{{- include "hooklane.secretSettings" (list .Values.existingSecret false "ADMIN_KEY" "MASTER_KEY" "DIRECTOR_EXECUTOR_KEY") }}
{{- end -}}

{{- with .Values.director }}
{{- if .enabled }}
{{- if eq (empty .artifacts.claim) (empty .artifacts.url) }}
{{- fail "Director needs either director.artifacts.claim or director.artifacts.url" }}
{{- end }}
{{- $who := dict "root" $ "component" "director" "name" (printf "%s-director" (include "hooklane.name" $)) }}
{{ include "hooklane.servers" (merge (dict
  "command" (list "hooklane" "director" "serve")
  "env" (include "hooklane.directorSettings" $)
  "replicas" (toString .replicas)
  "artifacts" .artifacts
  "own" .) $who) }}
{{- if .ingress.enabled }}
---
{{ include "hooklane.ingress" (merge (dict "ingress" .ingress) $who) }}
{{- end }}
{{- if $.Values.networkPolicy.enabled }}
---
{{ include "hooklane.networkPolicy" (merge (dict "services" .services) $who) }}
{{- end }}
{{- end }}
{{- end }}
