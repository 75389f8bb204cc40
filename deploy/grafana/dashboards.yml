apiVersion: 1
providers:
  - name: placement
    type: file
    options:
      path: /etc/grafana/dashboards
