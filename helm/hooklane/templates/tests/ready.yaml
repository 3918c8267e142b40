apiVersion: v1
kind: Pod
metadata:
  {{- include "hooklane.metadata" (list . "test" (printf "%s-test" (include "hooklane.name" .))) | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "hooklane.podBasics" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      {{- include "hooklane.containerBasics" . | nindent 6 }}
      command:
        - python
        - -c
        - |
          import os
          from urllib.request import Request, urlopen

          url, key = os.environ["HOOKLANE_URL"], os.environ["HOOKLANE_ADMIN_KEY"].split(",")[0]
          headers = {"Authorization": "Bearer " + key.strip()}
          # The second is answered only after a round trip to Kafka.
          for path in ("/readyz", "/v1/event_types"):
              print(path, urlopen(Request(url + path, headers=headers), timeout=20).status)
      env:
        - name: HOOKLANE_URL
          value: {{ include "hooklane.serviceUrl" . }}
        {{- include "hooklane.secretSettings" (list .Values.existingSecret false "ADMIN_KEY") | trim | nindent 8 }}
      resources:
        requests: {cpu: 50m, memory: 64Mi}
        limits: {memory: 64Mi}
