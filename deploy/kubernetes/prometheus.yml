# For the configuration of the cluster's Prometheus. The dashboards and alerts expect these job names.
scrape_configs:
  - job_name: fleetdx-serve
    authorization: {credentials_file: /etc/prometheus/secrets/fleetdx/token}
    dns_sd_configs: [{names: [serve-pods.fleetdx.svc.cluster.local], type: A, port: 8300}]
  - job_name: fleetdx-worker
    dns_sd_configs: [{names: [worker-pods.fleetdx.svc.cluster.local], type: A, port: 8301}]
