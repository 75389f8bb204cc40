global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]  # compose.yaml mounts it beside this file

scrape_configs:
  - job_name: placement-worker
    static_configs:
      - targets: ["worker-1:8080", "worker-2:8080"]
