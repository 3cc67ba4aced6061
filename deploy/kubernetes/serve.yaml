apiVersion: apps/v1
kind: Deployment
metadata: {name: fleetdx-serve}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: serve}
  template:
    metadata:
      labels: {app.kubernetes.io/component: serve}
    spec:
      containers:
        - name: fleetdx
          args: [serve, --port, "8300"]
          ports: [{name: http, containerPort: 8300}]
          startupProbe: {tcpSocket: {port: http}, periodSeconds: 2, failureThreshold: 90}
          readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          # Not /healthz: a restart does not bring a database back.
          livenessProbe: {tcpSocket: {port: http}, failureThreshold: 6}
          lifecycle:
            preStop: {exec: {command: [sleep, "5"]}} # until the Service has stopped sending requests
          resources: # rebuilds run here
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 6Gi}
---
apiVersion: v1
kind: Service
metadata: {name: fleetdx}
spec:
  selector: {app.kubernetes.io/component: serve}
  ports: [{name: http, port: 8300, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: fleetdx-serve}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: serve}
