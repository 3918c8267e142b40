{{/* The egress rule for Kafka. What the values leave out follows from the brokers' addresses. */}}
{{- define "hooklane.kafkaRule" -}}
{{- $given := .Values.networkPolicy.kafka -}}
{{- $to := list -}}
{{- $ports := list -}}
{{- range .Values.kafka.brokers -}}
{{- $host := regexReplaceAll ":\\d+$" . "" -}}
{{- $namespace := regexFind "[^.]+\\.svc(\\.|$)" $host | splitList "." | first -}}
{{- $ports = append $ports (dict "port" (splitList ":" . | last | atoi) "protocol" "TCP") -}}
{{- if regexMatch "^\\d+(\\.\\d+){3}$" $host -}}
{{- $to = append $to (dict "ipBlock" (dict "cidr" (printf "%s/32" $host))) -}}
{{- else if $namespace -}}
{{- $to = append $to (dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" $namespace))) -}}
{{- else if regexMatch "^[\\w-]+$" $host -}}
{{- $to = append $to (dict "podSelector" dict) -}}
{{- else if not $given.to -}}
{{- fail (printf "networkPolicy.kafka.to is required, since a NetworkPolicy cannot name the host %s: give the brokers' addresses, as in [{ipBlock: {cidr: 10.2.0.0/24}}]" $host) -}}
{{- end -}}
{{- end -}}
{{- toJson (dict "to" ($given.to | default (uniq $to)) "ports" ($given.ports | default (uniq $ports))) -}}
{{- end -}}

{{/* Takes root, component, name and services. Its egress list comes last, and may be added to. */}}
{{- define "hooklane.networkPolicy" -}}
{{- $policy := .root.Values.networkPolicy -}}
{{- $who := list .root .component -}}
{{- $selector := include "hooklane.selector" $who | fromYaml -}}
{{- $peers := dict "podSelector" (dict "matchLabels" $selector) -}}
{{- $release := dict "podSelector" (dict "matchLabels" (omit $selector "app.kubernetes.io/component")) -}}
{{- $http := list (dict "port" .root.Values.port "protocol" "TCP") -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "hooklane.metadata" (append $who .name) | nindent 2 }}
spec:
  podSelector: {{ toJson $peers.podSelector }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: {{ toJson $http }}
      {{- with $policy.clients }}
      from: {{ prepend . $release | toJson }}
      {{- end }}
  egress:
    # Each other
    - {{ dict "to" (list $peers) "ports" $http | toJson }}
    # DNS
    - {{ toJson $policy.dns }}
    # Kafka
    - {{ include "hooklane.kafkaRule" .root }}
    {{- range $name, $rule := .services }}
    # {{ $name }}
    - {{ toJson $rule }}
    {{- end }}
    {{- if $policy.publicAddresses }}
    # Public addresses, by the rule of agents/egress/addresses.py
    - ports: [{protocol: TCP}]
      to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except:
              - 0.0.0.0/8
              - 10.0.0.0/8
              - 100.64.0.0/10
              - 127.0.0.0/8
              - 168.63.129.16/32
              - 169.254.0.0/16
              - 172.16.0.0/12
              - 192.0.0.0/24
              - 192.0.2.0/24
              - 192.88.99.0/24
              - 192.168.0.0/16
              - 198.18.0.0/15
              - 198.51.100.0/24
              - 203.0.113.0/24
              - 224.0.0.0/3
        - ipBlock:
            cidr: "2000::/3"
            except: ["2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"]
    {{- end }}
{{- end -}}
