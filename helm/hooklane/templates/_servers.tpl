{{/*
A StatefulSet of Kafka group members, with its Services and its disruption budget. Takes:
  root, component, name, command
  env       the settings that are its own, rendered
  replicas  as text; empty leaves the count to an autoscaler
  own       the values that hold its `resources` and `persistence`
  artifacts Director's
*/}}
{{- define "hooklane.servers" -}}
{{- $root := .root -}}
{{- $values := .root.Values -}}
{{- $who := list .root .component -}}
{{- $artifacts := .artifacts | default dict -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "hooklane.metadata" (append $who .name) | nindent 2 }}
spec:
  {{- with .replicas }}
  replicas: {{ . }}
  {{- end }}
  serviceName: {{ .name }}-peers
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels:
      {{- include "hooklane.selector" $who | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "hooklane.labels" $who | fromYaml) $values.podLabels | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "hooklane.podBasics" $root | nindent 6 }}
      terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds }}
      # Customers' names are looked up as they are, before any of the cluster's search domains.
      dnsConfig:
        options: [{name: ndots, value: "1"}]
      {{- with $values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with $values.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "hooklane.selector" $who | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ .component }}
          {{- include "hooklane.containerBasics" $root | nindent 10 }}
          command: {{ toJson .command }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            # The member id in the consumer group follows from this and the host name.
            - name: HOOKLANE_ADVERTISED_URL
              value: http://$(POD_NAME).{{ .name }}-peers.{{ $root.Release.Namespace }}.svc.{{ $values.clusterDomain }}:{{ $values.port }}
            {{- include "hooklane.settings" (merge (dict "PORT" $values.port "DATA_DIR" "/var/lib/hooklane/data") $values.settings (dict "HOST" "0.0.0.0")) | trim | nindent 12 }}
            {{- include "hooklane.kafkaSettings" $root | trim | nindent 12 }}
            {{- .env | trim | nindent 12 }}
          {{- with $artifacts.secret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          ports:
            - {name: http, containerPort: {{ $values.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson .own.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/hooklane}
            {{- if $artifacts.claim }}
            - {name: artifacts, mountPath: /var/lib/artifacts}
            {{- end }}
            {{- include "hooklane.sharedMounts" $root | nindent 12 }}
      volumes:
        {{- if not .own.persistence.enabled }}
        - name: data
          emptyDir: {sizeLimit: {{ .own.persistence.size }}}
        {{- end }}
        {{- with $artifacts.claim }}
        - name: artifacts
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
        {{- include "hooklane.sharedVolumes" $root | nindent 8 }}
  {{- if .own.persistence.enabled }}
  # Volumes hold payloads, so an uninstall takes them along. Stopping the pods does not.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .own.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .own.persistence.size }}}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "hooklane.metadata" (append $who .name) | nindent 2 }}
spec:
  selector:
    {{- include "hooklane.selector" $who | nindent 4 }}
  ports:
    - {name: http, port: {{ $values.port }}, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "hooklane.metadata" (list $root "peers" (printf "%s-peers" .name)) | nindent 2 }}
spec:
  clusterIP: None
  # A pod that is restoring one partition still answers for its others.
  publishNotReadyAddresses: true
  selector:
    {{- include "hooklane.selector" $who | nindent 4 }}
  ports:
    - {name: http, port: {{ $values.port }}, targetPort: http}
{{- if $values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "hooklane.metadata" (append $who .name) | nindent 2 }}
spec:
  maxUnavailable: {{ $values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "hooklane.selector" $who | nindent 6 }}
{{- end }}
{{- end -}}

{{/* Takes root, component, name and ingress (its values). */}}
{{- define "hooklane.ingress" -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "hooklane.metadata" (list .root .component .name) | nindent 2 }}
  {{- with .ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $.ingress.host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ required "an ingress that is enabled needs its host" .ingress.host | quote }}
      http:
        paths:
          {{- range $path, $type := get (.root.Files.Get "files/public-paths.yaml" | fromYaml) .component }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend:
              service: {name: {{ $.name }}, port: {name: http}}
          {{- end }}
{{- end -}}
