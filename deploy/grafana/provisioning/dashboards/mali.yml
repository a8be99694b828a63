apiVersion: 1

providers:
  - name: mali-exporter
    folder: Mali
    type: file
    options:
      path: /etc/grafana/dashboards
