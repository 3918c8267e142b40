# Director beside the workers, with artifacts on a shared volume.
image: {repository: example/hooklane}
kafka:
  brokers: ["kafka-bootstrap.kafka.svc:9093"]
director:
  enabled: true
  replicas: 2
  artifacts: {claim: artifacts}
  settings: {DIRECTOR_RETENTION: 7d}
  ingress: {enabled: true, host: builds.example.com, tlsSecret: builds-tls}
