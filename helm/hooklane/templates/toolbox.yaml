{{- if .Values.toolbox.enabled }}
{{- $who := list . "toolbox" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hooklane.metadata" (append $who (printf "%s-toolbox" (include "hooklane.name" .))) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "hooklane.selector" $who | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "hooklane.labels" $who | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
    spec:
      {{- include "hooklane.podBasics" . | nindent 6 }}
      terminationGracePeriodSeconds: 1
      containers:
        - name: toolbox
          {{- include "hooklane.containerBasics" . | nindent 10 }}
          command: [sleep, infinity]
          env:
            {{- include "hooklane.settings" .Values.settings | trim | nindent 12 }}
            {{- include "hooklane.kafkaSettings" . | trim | nindent 12 }}
            {{- include "hooklane.workerSettings" . | trim | nindent 12 }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            {{- include "hooklane.sharedMounts" . | nindent 12 }}
      volumes:
        {{- include "hooklane.sharedVolumes" . | nindent 8 }}
{{- end }}
