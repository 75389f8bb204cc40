global:
  scrape_interval: 5s

scrape_configs:
  - job_name: placement-worker
    static_configs:
      - targets: ["worker-1:8080", "worker-2:8080"]
