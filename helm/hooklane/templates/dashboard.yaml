{{- if .Values.monitoring.dashboard.enabled }}
{{- $name := include "hooklane.name" . }}
{{- $source := dict "type" "prometheus" "uid" "${source}" }}
{{- $panels := list }}
{{- range $place, $panel := (.Files.Get "files/panels.yaml" | fromYaml).panels }}
{{- $targets := list }}
{{- range $legend, $query := .queries }}
{{- $targets = append $targets (dict
  "refId" (printf "Q%d" (len $targets))
  "legendFormat" $legend
  "expr" (replace "OURS" (include "hooklane.series" $) $query)) }}
{{- end }}
{{- $panels = append $panels (dict
  "id" (add1 $place)
  "type" "timeseries"
  "title" .title
  "datasource" $source
  "gridPos" (dict "x" (mul 8 (mod $place 3)) "y" (mul 8 (div $place 3)) "w" 8 "h" 8)
  "fieldConfig" (dict "defaults" (dict "unit" .unit "min" 0) "overrides" list)
  "targets" $targets) }}
{{- end }}
{{- $dashboard := dict
  "uid" (printf "%s/%s" .Release.Namespace $name | sha256sum | trunc 16)
  "title" (printf "Hooklane (%s/%s)" .Release.Namespace $name)
  "schemaVersion" 39
  "refresh" "30s"
  "time" (dict "from" "now-3h" "to" "now")
  "templating" (dict "list" (list (dict "name" "source" "type" "datasource" "query" "prometheus")))
  "panels" $panels }}
{{- $metadata := include "hooklane.metadata" (list . "worker" (printf "%s-dashboard" $name)) | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.dashboard.labels }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml $metadata | nindent 2 }}
data:
  {{ .Release.Namespace }}-{{ $name }}.json: |
    {{- toPrettyJson $dashboard | nindent 4 }}
{{- end }}
