{{/* What every pod has. */}}
{{- define "hooklane.podBasics" -}}
serviceAccountName: {{ include "hooklane.name" . }}
automountServiceAccountToken: false
# A Service named hooklane would otherwise put HOOKLANE_PORT=tcp://… in the environment.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  fsGroupChangePolicy: OnRootMismatch
  {{- range $name, $id := .Values.podSecurityContext }}
  {{- if $id }}
  {{ $name }}: {{ int64 $id }}
  {{- end }}
  {{- end }}
{{- range $field, $value := pick .Values "nodeSelector" "tolerations" "priorityClassName" | merge (dict "imagePullSecrets" .Values.image.pullSecrets) }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "hooklane.containerBasics" -}}
image: {{ include "hooklane.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* Takes a map from setting to value, and leaves out the empty ones. */}}
{{- define "hooklane.settings" -}}
{{- range $name, $value := . }}
{{- $text := ternary $value (toJson $value) (kindIs "string" $value) }}
{{- if $text }}
- name: HOOKLANE_{{ $name }}
  value: {{ $text | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes (list secret optional names…). */}}
{{- define "hooklane.secretSettings" -}}
{{- range slice . 2 }}
- name: HOOKLANE_{{ . }}
  valueFrom:
    secretKeyRef: {name: {{ first $ | quote }}, key: HOOKLANE_{{ . }}, optional: {{ index $ 1 }}}
{{- end }}
{{- end -}}

{{/* The PEM files that pods mount, by the setting that names each. */}}
{{- define "hooklane.certificates" -}}
{{- $client := .Values.kafka.tls.clientSecret -}}
{{- $files := dict
  "KAFKA_CA_FILE" .Values.authorities.kafka
  "CA_FILE" .Values.authorities.endpoints
  "SCHEMA_REGISTRY_CA_FILE" .Values.authorities.schemaRegistry
  "KAFKA_CERT_FILE" (dict "secret" $client "key" "tls.crt")
  "KAFKA_KEY_FILE" (dict "secret" $client "key" "tls.key") -}}
{{- $used := dict -}}
{{- range $setting, $file := $files }}
{{- if $file.secret }}{{ $_ := set $used $setting $file }}{{ end }}
{{- end }}
{{- toJson $used -}}
{{- end -}}

{{- define "hooklane.kafkaSettings" -}}
{{- with .Values.kafka }}
{{- include "hooklane.settings" (dict
  "KAFKA_BROKERS" (join "," .brokers)
  "KAFKA_TLS" .tls.enabled
  "KAFKA_SASL_MECHANISM" .sasl.mechanism
  "KAFKA_SASL_USERNAME" .sasl.username
  "TOPIC_PREFIX" .topicPrefix
  "PARTITIONS" .partitions
  "REPLICATION_FACTOR" .replicationFactor
  "CREATE_TOPICS" .createTopics) }}
{{- if .sasl.mechanism }}
- name: HOOKLANE_KAFKA_SASL_PASSWORD
  valueFrom:
    secretKeyRef:
      name: {{ .sasl.passwordSecret | default $.Values.existingSecret | quote }}
      key: {{ .sasl.passwordKey | quote }}
{{- end }}
{{- if .tls.clientSecret }}
{{- include "hooklane.secretSettings" (list $.Values.existingSecret true "KAFKA_KEY_PASSWORD") }}
{{- end }}
{{- end }}
{{- range $setting, $_ := include "hooklane.certificates" . | fromJson }}
- name: HOOKLANE_{{ $setting }}
  value: /etc/hooklane/{{ lower $setting }}.pem
{{- end }}
{{- end -}}

{{- define "hooklane.workerSettings" -}}
{{- $ingressUrl := ternary (printf "https://%s" .Values.ingress.host) "" .Values.ingress.enabled }}
{{- include "hooklane.settings" (dict
  "PUBLIC_URL" (coalesce .Values.publicUrl $ingressUrl (include "hooklane.serviceUrl" .))
  "ALLOW_NETWORKS" (join "," .Values.allowNetworks)) }}
# For commands run in the pod, which the ingress would turn away.
- name: HOOKLANE_URL
  value: {{ include "hooklane.serviceUrl" . }}
{{- include "hooklane.secretSettings" (list .Values.existingSecret false "ADMIN_KEY" "MASTER_KEY") }}
{{- include "hooklane.secretSettings" (list .Values.existingSecret true "PUBLISH_KEY" "SCHEMA_REGISTRY_URL" "SMTP_URL" "EGRESS_PROXY") }}
{{- end -}}

{{- define "hooklane.sharedMounts" -}}
- {name: tmp, mountPath: /tmp}
{{- if include "hooklane.certificates" . | fromJson }}
- {name: certificates, mountPath: /etc/hooklane, readOnly: true}
{{- end }}
{{- end -}}

{{- define "hooklane.sharedVolumes" -}}
- {name: tmp, emptyDir: {}}
{{- with include "hooklane.certificates" . | fromJson }}
- name: certificates
  projected:
    defaultMode: 288 # 0440
    sources:
      {{- range $setting, $file := . }}
      - secret:
          name: {{ quote $file.secret }}
          items: [{key: {{ quote $file.key }}, path: {{ lower $setting }}.pem}]
      {{- end }}
{{- end }}
{{- end -}}
