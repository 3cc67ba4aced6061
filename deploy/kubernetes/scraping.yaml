# A DNS record for each pod, ready or not, so that Prometheus also sees those that are unwell.
apiVersion: v1
kind: Service
metadata: {name: serve-pods}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: serve}
  ports: [{name: http, port: 8300}]
---
apiVersion: v1
kind: Service
metadata: {name: worker-pods}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: worker}
  ports: [{name: http, port: 8301}]
