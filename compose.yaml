# Kafka, two workers, Jaeger, Prometheus and Grafana on one machine. See docs/deployment.md.
name: placement

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 12
  start_period: 20s

x-worker: &worker
  build: .
  environment: &settings
    PLACEMENT_BOOTSTRAP_SERVERS: kafka:19092
    PLACEMENT_PARTITIONS: "8"
    # Every interface of the container, so that Prometheus and the published port reach it.
    PLACEMENT_HTTP: 0.0.0.0:8080
    OTEL_SERVICE_NAME: placement-worker
    OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
    OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf
    # Jaeger takes only traces. Prometheus scrapes the metrics.
    OTEL_METRICS_EXPORTER: none
  depends_on:
    kafka:
      condition: service_healthy
  healthcheck:
    <<: *health
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/readyz', timeout=5)"]
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]

services:
  kafka:
    image: apache/kafka:4.4.0
    # The image drops all of its defaults once one property is set.
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka-data:/var/lib/kafka/data"]
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
    restart: unless-stopped

  worker-1:
    <<: *worker
    environment:
      <<: *settings
      # As a browser on the host reaches it. The other worker redirects there.
      PLACEMENT_ADVERTISE_URL: http://127.0.0.1:8080
    ports: ["127.0.0.1:8080:8080"]

  worker-2:
    <<: *worker
    environment:
      <<: *settings
      PLACEMENT_ADVERTISE_URL: http://127.0.0.1:8081
    ports: ["127.0.0.1:8081:8080"]

  jaeger:
    image: jaegertracing/jaeger:2.19.0
    ports: ["127.0.0.1:16686:16686", "127.0.0.1:4318:4318"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:16686/"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.1.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/helm/placement-worker/files/alerts.yml:/etc/prometheus/alerts.yml:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.4.0
    environment:
      # Anyone on this machine may look, and there is no account to log in to.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/placement-worker.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasources.yml:/etc/grafana/provisioning/datasources/placement.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/placement.yml:ro
      - ./deploy/helm/placement-worker/files/dashboard.json:/etc/grafana/dashboards/placement-worker.json:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    restart: unless-stopped

volumes:
  kafka-data:
