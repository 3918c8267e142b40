# Kafka outside the cluster, with SASL over TLS and topics that an administrator creates.
image: {repository: example/hooklane}
kafka:
  brokers: ["kafka-1.example.com:9096", "kafka-2.example.com:9096"]
  createTopics: false
  sasl: {mechanism: SCRAM-SHA-512, username: hooklane}
authorities:
  kafka: {secret: kafka-ca}
toolbox: {enabled: true}
networkPolicy:
  kafka:
    to: [{ipBlock: {cidr: 10.2.0.0/24}}]
