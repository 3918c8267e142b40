{{- if .Values.networkPolicy.enabled }}
{{ include "hooklane.networkPolicy" (dict
  "root" .
  "component" "worker"
  "name" (include "hooklane.name" .)
  "services" .Values.networkPolicy.services) }}
    {{- with .Values.allowNetworks }}
    # allowNetworks
    - ports: [{protocol: TCP}]
      to:
        {{- range . }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
    {{- end }}
{{- end }}
