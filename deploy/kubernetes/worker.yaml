apiVersion: apps/v1
kind: Deployment
metadata: {name: fleetdx-worker}
spec:
  replicas: 2 # useful up to FLEETDX_KAFKA_PARTITIONS
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: fleetdx
          args: [worker, --metrics-port, "8301"]
          ports: [{name: http, containerPort: 8301}]
          startupProbe: {httpGet: {path: /livez, port: http}, periodSeconds: 2, failureThreshold: 90}
          readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          # Not /healthz: a worker that waits for Kafka or the ledger resumes by itself.
          livenessProbe: {httpGet: {path: /livez, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: fleetdx-worker}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
