apiVersion: v2
name: hooklane
description: Webhook delivery from Kafka that loses nothing and isolates broken endpoints
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
