# docs/operations.md explains these, and ci/ has a worked file for each scenario.

image:
  # Build the Dockerfile, push it to your registry, and name it here. Required.
  repository: ""
  # The chart's appVersion unless set. A digest takes the tag's place.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that you create; the chart never writes one. Its keys are settings:
#   required: HOOKLANE_ADMIN_KEY, HOOKLANE_MASTER_KEY
#   optional: HOOKLANE_PUBLISH_KEY, HOOKLANE_KAFKA_KEY_PASSWORD, HOOKLANE_SCHEMA_REGISTRY_URL,
#             HOOKLANE_SMTP_URL, HOOKLANE_EGRESS_PROXY
existingSecret: hooklane

kafka:
  # A list of host:port. Required.
  brokers: []
  topicPrefix: hooklane
  # Also the most workers. It cannot change once the topics exist.
  partitions: 24
  replicationFactor: 3
  createTopics: true
  tls:
    enabled: true
    # A kubernetes.io/tls Secret, for mTLS.
    clientSecret: ""
  sasl:
    # PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
    mechanism: ""
    username: ""
    # existingSecret unless set.
    passwordSecret: ""
    passwordKey: HOOKLANE_KAFKA_SASL_PASSWORD

# Private certificate authorities, each a PEM file in a Secret.
authorities:
  kafka: {secret: "", key: ca.crt}
  endpoints: {secret: "", key: ca.crt}
  schemaRegistry: {secret: "", key: ca.crt}

# How customers reach the portal. https://<ingress.host> unless set.
publicUrl: ""

# Private CIDR blocks that any customer's endpoint may lie in. The NetworkPolicy opens them too.
allowNetworks: []

# Other settings of docs/settings.md, without the prefix, such as RETRY_WINDOW: 3d.
settings: {}

replicas: 3
port: 8080
clusterDomain: cluster.local
fullnameOverride: ""

resources:
  requests: {cpu: "1", memory: 1Gi}
  limits: {memory: 2Gi}

# Kubernetes lets none of these change after the install.
persistence:
  # Without a volume, every new pod restores its tables from Kafka.
  enabled: true
  size: 50Gi
  storageClass: ""

# Covers 5 s for load balancers to let go, and about 25 s for the hand-over.
terminationGracePeriodSeconds: 60

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Workers are spread over each of these where the cluster has room.
spreadOver: [topology.kubernetes.io/zone, kubernetes.io/hostname]

# Set the three ids to null where the platform assigns them.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
serviceAccountAnnotations: {}

# An idle pod with the workers' settings, for commands that run while the workers do not.
toolbox:
  enabled: false

# Routes the customer API and the portal, and nothing else.
ingress:
  enabled: false
  host: ""
  className: ""
  # Leave it empty only if TLS ends in front of the controller.
  tlsSecret: ""
  annotations: {}

# `to`, `ports` and `clients` are written as in a NetworkPolicy.
networkPolicy:
  enabled: true
  # Who may call the workers. Empty lets in all that can reach the Service.
  clients: []
  # Turn it off if every attempt goes through a proxy.
  publicAddresses: true
  dns:
    to:
      - namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: kube-system}
        podSelector:
          matchLabels: {k8s-app: kube-dns}
    ports:
      - {port: 53, protocol: UDP}
      - {port: 53, protocol: TCP}
  # Follows kafka.brokers, if those are Services of this cluster or IPv4 addresses.
  kafka: {to: [], ports: []}
  # The schema registry, the SMTP server, the proxy and the like, each as `name: {to, ports}`.
  services: {}

# Needs an adapter that serves lagMetric through the custom metrics API.
autoscaling:
  enabled: false
  minReplicas: 3
  maxReplicas: 12
  lagMetric: hooklane_consumer_lag
  lagPerWorker: 5000
  cpuPercent: 70

monitoring:
  # Put on the ServiceMonitor and the PrometheusRule, for your Prometheus to select them by.
  labels: {}
  serviceMonitor:
    enabled: false
    interval: 15s
  alerts:
    enabled: false
    # Hooklane's own delay that is worth a page, and how long any trouble must last.
    delaySeconds: 30
    for: 5m
    window: 5m
    # Where you publish docs/runbooks.md.
    runbookUrl: docs/runbooks.md
    # Names of alerts to leave out.
    disabled: []
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

# The build orchestrator's service. Executors run on build machines, outside this chart.
director:
  enabled: false
  replicas: 1
  # One of the two is required: a claim of yours that every instance can write to, or s3://bucket/path.
  artifacts:
    claim: ""
    url: ""
    # A Secret of AWS_ variables for the bucket.
    secret: ""
  # Such as DIRECTOR_RETENTION: 7d. HOOKLANE_DIRECTOR_EXECUTOR_KEY goes in existingSecret.
  settings: {}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}
  persistence: {enabled: true, size: 10Gi, storageClass: ""}
  ingress: {enabled: false, host: "", className: "", tlsSecret: "", annotations: {}}
  # As networkPolicy.services, for a forge or a bucket at a private address.
  services: {}
