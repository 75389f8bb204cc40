apiVersion: v2
name: placement-worker
description: Placement workers on an existing Kafka, and the bridge that makes them a Kubernetes scheduler
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
