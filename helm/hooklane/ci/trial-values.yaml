# One small worker without a volume, beside a single plaintext broker.
image: {repository: example/hooklane}
kafka:
  brokers: ["kafka:9092"]
  partitions: 4
  replicationFactor: 1
  tls: {enabled: false}
replicas: 1
persistence: {enabled: false, size: 2Gi}
resources:
  requests: {cpu: 250m, memory: 512Mi}
disruptionBudget: {enabled: false}
networkPolicy: {enabled: false}
