{{/* Short enough for a StatefulSet's revision label, with the longest suffix added. */}}
{{- define "hooklane.name" -}}
{{- $name := ternary .Release.Name (printf "%s-hooklane" .Release.Name) (contains "hooklane" .Release.Name) -}}
{{- $name = .Values.fullnameOverride | default $name | replace "." "-" -}}
{{- if gt (len $name) 43 -}}
{{- printf "%s-%s" (trunc 36 $name) (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{/* These take (list $ component). A selector never changes, so it holds no version. */}}
{{- define "hooklane.selector" -}}
app.kubernetes.io/name: hooklane
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "hooklane.labels" -}}
{{- $ := first . -}}
{{ include "hooklane.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "hooklane-%s" $.Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes (list $ component name). */}}
{{- define "hooklane.metadata" -}}
name: {{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "hooklane.labels" (initial .) | nindent 2 }}
{{- end -}}

{{- define "hooklane.image" -}}
{{- $repository := required "image.repository is required: build the Dockerfile, push it, and name it there" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{- printf "%s@%s" $repository .Values.image.digest -}}
{{- else -}}
{{- printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) -}}
{{- end -}}
{{- end -}}

{{- define "hooklane.serviceUrl" -}}
http://{{ include "hooklane.name" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}:{{ .Values.port }}
{{- end -}}

{{/* Selects the workers' series, as the ServiceMonitor labels them. */}}
{{- define "hooklane.series" -}}
namespace={{ quote .Release.Namespace }},job={{ include "hooklane.name" . | quote }}
{{- end -}}
