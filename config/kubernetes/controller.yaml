# Two controllers: one leads, and the other stands by. Set `image`, and make the secret first:
#
#     kubectl create secret generic litecanary-controller --from-file=LITECANARY_REDIS_URL=FILE
apiVersion: apps/v1
kind: Deployment
metadata:
  name: litecanary-controller
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: litecanary-controller
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: controller
          image: registry.example.com/litecanary:0.1.0  # docker build --target controller
          args: [controller, --host, 0.0.0.0, --port, "9464"]
          envFrom:
            - secretRef: {name: litecanary-controller}
          ports:
            - {name: http, containerPort: 9464}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
          # Not /healthz: while Redis is down, restarts would only build up a back-off that outlasts the outage.
          livenessProbe:
            tcpSocket: {port: http}
            initialDelaySeconds: 30
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# Headless, so that Prometheus finds every pod, also one that has lost Redis.
apiVersion: v1
kind: Service
metadata:
  name: litecanary-controller
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: litecanary-controller
  ports:
    - {name: http, port: 9464, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: litecanary-controller
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: litecanary-controller
