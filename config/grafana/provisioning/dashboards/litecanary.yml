apiVersion: 1

providers:
  - name: litecanary
    type: file
    options:
      path: /var/lib/grafana/dashboards
