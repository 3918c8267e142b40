# The least that installs: Kafka is a Service of this cluster, with a publicly signed certificate.
image: {repository: example/hooklane}
kafka:
  brokers: ["kafka-bootstrap.kafka.svc:9093"]
