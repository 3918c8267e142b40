# mTLS to Kafka, every attempt through a proxy, and user ids that the platform assigns.
image:
  repository: example/hooklane
  pullSecrets: [{name: pull}]
kafka:
  brokers: ["10.2.0.11:9093", "10.2.0.12:9093"]
  tls: {clientSecret: kafka-client}
authorities:
  kafka: {secret: kafka-ca}
  endpoints: {secret: partner-ca}
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
networkPolicy:
  publicAddresses: false
  services:
    proxy:
      to: [{ipBlock: {cidr: 10.3.0.8/32}}]
      ports: [{port: 3128}]
