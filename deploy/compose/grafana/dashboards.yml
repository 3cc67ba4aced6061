apiVersion: 1
providers:
  - name: fleetdx
    folder: fleetdx
    type: file
    options: {path: /etc/grafana/dashboards}
