# Needs Kafka, PostgreSQL and Redis, and the Secrets `fleetdx` and `fleetdx-ca`: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleetdx
resources: [serve.yaml, worker.yaml, scraping.yaml]
labels:
  - pairs: {app.kubernetes.io/name: fleetdx}
    includeSelectors: true
images:
  - {name: fleetdx, newTag: 0.1.0}
patches:
  - {path: pod.yaml, target: {kind: Deployment}}
configMapGenerator:
  - name: fleetdx
    literals:
      - FLEETDX_SECRETS_DIR=/etc/fleetdx/secrets
      - FLEETDX_KAFKA_URL=kafka://kafka:9093
      - FLEETDX_KAFKA_TLS=true
      - FLEETDX_KAFKA_CA_FILE=/etc/fleetdx/ca/ca.crt
      - FLEETDX_KAFKA_SASL_MECHANISM=SCRAM-SHA-512
      - FLEETDX_KAFKA_USERNAME=fleetdx
      - FLEETDX_KAFKA_PARTITIONS=12
      - FLEETDX_KAFKA_REPLICATION=3
