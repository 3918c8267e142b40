# A trial on one machine: one broker, one worker, and ports on loopback only.
# docs/operations.md shows how to make the keys.
name: hooklane

services:
  kafka:
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  worker:
    build: .
    init: true
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 60s
    depends_on:
      kafka: {condition: service_healthy}
    environment:
      HOOKLANE_KAFKA_BROKERS: kafka:19092
      HOOKLANE_PARTITIONS: 4
      HOOKLANE_REPLICATION_FACTOR: 1
      HOOKLANE_PUBLIC_URL: http://127.0.0.1:8080
      HOOKLANE_ADMIN_KEY: ${HOOKLANE_ADMIN_KEY:?make one with openssl rand -hex 32}
      HOOKLANE_MASTER_KEY: ${HOOKLANE_MASTER_KEY:?make one with openssl rand -base64 32}
      HOOKLANE_ALLOW_NETWORKS: ${HOOKLANE_ALLOW_NETWORKS:-}
    ports: ["127.0.0.1:8080:8080"]
    tmpfs: [/tmp]
    volumes: ["worker:/var/lib/hooklane"]

volumes:
  kafka:
  worker:
