global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [alerts.yml]

# Compose's DNS gives an address for each replica.
scrape_configs:
  - job_name: fleetdx-serve
    authorization: {credentials_file: /run/secrets/prometheus_token}
    dns_sd_configs: [{names: [serve], type: A, port: 8300}]
  - job_name: fleetdx-worker
    dns_sd_configs: [{names: [worker], type: A, port: 8301}]
