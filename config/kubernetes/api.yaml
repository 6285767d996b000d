# The HTTP API for product teams, beside controller.yaml. Set the host, its certificate and the two namespaces.
apiVersion: v1
kind: Service
metadata:
  name: litecanary-api
spec:  # any controller that is in touch with Redis will do, leading or not
  selector:
    app.kubernetes.io/name: litecanary-controller
  ports:
    - {name: http, port: 9464, targetPort: http}
---
# Only /api: /metrics names every team's aliases. Let your ingress controller pass bodies of 10 MB.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: litecanary-api
spec:
  tls:
    - hosts: [litecanary.example.com]
      secretName: litecanary-tls
  rules:
    - host: litecanary.example.com
      http:
        paths:
          - path: /api
            pathType: Prefix
            backend:
              service: {name: litecanary-api, port: {name: http}}
---
# Otherwise a team's pod could go round the Ingress. Name Prometheus's namespace correctly, or its scrapes stop.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: litecanary-controller
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: litecanary-controller
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: [ingress, monitoring]}
      ports:
        - port: http
