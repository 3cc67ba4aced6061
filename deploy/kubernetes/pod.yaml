# What the pods of `serve` and of the workers share.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-deployment}
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # the Service would set FLEETDX_PORT to a URL
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: migrate # safe when several pods start at once
          image: fleetdx
          args: [migrate]
          envFrom: &settings
            - configMapRef: {name: fleetdx}
          volumeMounts: &mounts
            - {name: tmp, mountPath: /tmp}
            - {name: secrets, mountPath: /etc/fleetdx/secrets, readOnly: true}
            - {name: ca, mountPath: /etc/fleetdx/ca, readOnly: true}
          securityContext: &confined
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 512Mi}
      containers:
        - name: fleetdx
          image: fleetdx
          envFrom: *settings
          volumeMounts: *mounts
          securityContext: *confined
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
        - {name: secrets, secret: {secretName: fleetdx, defaultMode: 288}} # 0440
        - {name: ca, secret: {secretName: fleetdx-ca}}
