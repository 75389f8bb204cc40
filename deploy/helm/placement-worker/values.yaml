# docs/deployment.md explains these. Every Secret must already exist, in the release's namespace.

image:
  # No image is published: build the Dockerfile, and push it to a registry of yours.
  repository: placement-worker
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

kafka:
  bootstrapServers: kafka:9092  # separated by commas
  prefix: placement
  # Both are for new topics only. null leaves the choice to the worker.
  partitions: null
  replicationFactor: null
  tls:
    enabled: false
    ca:  # default: the image's authorities
      secret: ""
      key: ca.crt
    client:  # for mutual TLS
      secret: ""
      certificateKey: tls.crt
      privateKey: tls.key
  sasl:
    mechanism: ""  # PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, or OAUTHBEARER with its settings in `env`
    username: ""
    password:
      secret: ""
      key: password

worker:
  replicas: 2
  policy: {}  # such as {strategy: binpack}
  # Where other workers redirect to for this one's cells. It may use $(POD_IP) and $(POD_NAME).
  advertiseUrl: http://$(POD_IP):8080
  # No limits: memory grows with the cells, and a throttled worker may miss its session timeout.
  resources:
    requests:
      cpu: 500m
      memory: 512Mi

bridge:
  enabled: true
  replicas: 2  # one is active
  schedulerName: placement-worker
  cell: kubernetes
  queueByNamespace: false
  leaseNamespace: kube-system
  leaseDuration: 12s
  resources:
    requests:
      cpu: 250m
      memory: 256Mi

monitoring:
  # These two need the Prometheus operator. auto makes each if the cluster has its CRD; true and false don't ask.
  podMonitor: auto
  rules: auto
  labels: {}  # on both, for your Prometheus's selectors, such as {release: kube-prometheus-stack}
  dashboard: true  # a ConfigMap for Grafana's sidecar
  dashboardLabels:
    grafana_dashboard: "1"

# The rest is for the pods of both.
logLevel: info
env: []  # as in a container: further PLACEMENT_* and OTEL_* variables
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
