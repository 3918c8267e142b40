# A public portal, a schema registry, mail, scaling on lag, and monitoring.
image: {repository: example/hooklane, tag: "0.1.0"}
kafka:
  brokers: ["main-kafka-bootstrap.kafka.svc.cluster.local:9093"]
  sasl:
    mechanism: SCRAM-SHA-512
    username: hooklane
    passwordSecret: kafka-user
    passwordKey: password
authorities:
  kafka: {secret: kafka-ca}
  schemaRegistry: {secret: kafka-ca}
allowNetworks: [10.8.0.0/16]
settings:
  MAIL_FROM: webhooks@example.com
  RETENTION: 14d
  WORKER_SLOTS: 4000
persistence: {size: 200Gi, storageClass: ssd}
ingress:
  enabled: true
  host: webhooks.example.com
  className: public
  tlsSecret: webhooks-tls
networkPolicy:
  clients:
    - namespaceSelector:
        matchExpressions:
          - {key: kubernetes.io/metadata.name, operator: In, values: [ingress, monitoring, billing]}
  services:
    registry:
      to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kafka}}}]
      ports: [{port: 8081}]
    smtp:
      to: [{ipBlock: {cidr: 10.3.0.25/32}}]
      ports: [{port: 587}]
autoscaling: {enabled: true}
monitoring:
  labels: {release: prometheus}
  serviceMonitor: {enabled: true}
  alerts: {enabled: true}
  dashboard: {enabled: true}
