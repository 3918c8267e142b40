apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hooklane.metadata" (list . "worker" (include "hooklane.name" .)) | nindent 2 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
